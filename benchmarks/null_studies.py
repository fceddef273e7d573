"""Simulated block designs with drift and no effect: decoding must stay at chance."""

import cyclopts
import numpy as np
from joblib import Parallel, delayed

import nica_mne as nica
from benchmarks.timing import prepare
from nica_mne.decoding.splits import NoValidSplitError


def study(seed, n_blocks=20, size=4, n_channels=6):
    prepare()
    rng = np.random.default_rng(seed)
    labels = np.repeat(rng.permutation(np.arange(n_blocks) % 2), size)
    level, power = rng.normal(size=(2, len(labels), n_channels, 1)).cumsum(axis=1)
    x = 0.3 * level + np.exp(0.1 * power) * rng.normal(size=(len(labels), n_channels, 32))
    model = nica.LinearICA(method="pca").fit(x)
    try:
        result = nica.decode(model, x, labels, n_permutations=39, random_state=seed)
    except NoValidSplitError:
        return None
    return result.score, result.p_value


def main(*, n_studies: int = 200, n_blocks: int = 20, n_jobs: int = 1):
    """Print the mean score and how often the permutation test rejects."""
    results = Parallel(n_jobs)(delayed(study)(seed, n_blocks) for seed in range(n_studies))
    scores, p = np.transpose([result for result in results if result is not None])
    print(f"{len(p)} of {n_studies} studies had a valid split")
    print(f"Mean score {scores.mean():.3f} ± {scores.std() / len(p) ** 0.5:.3f} (chance 0.5)")
    for level in (0.05, 0.1, 0.25):
        print(f"Rejected at {level}: {(p <= level).mean():.3f}")


if __name__ == "__main__":
    cyclopts.run(main)
