"""The time of `decode` with permutations, with our SVM solver and with scikit-learn's."""

from functools import partial
from unittest.mock import patch

import cyclopts
import mne
import numpy as np
import pandas as pd
from sklearn.svm import LinearSVC

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed


def liblinear(x, labels, n_classes, C, **options):
    """Do what `nica_mne.decoding.svm.classify` does."""
    balance = len(labels) / (n_classes * np.bincount(labels))
    svm = LinearSVC(C=C, **options).fit(x, labels, sample_weight=balance[labels])
    weights = np.column_stack([svm.coef_, svm.intercept_]).T
    return np.hstack([-weights, weights]) if n_classes == 2 else weights


def main(*, n_permutations: int = 99):
    """Print CPU seconds for noise: 20 components, trials of 1 s at 200 Hz, three classes."""
    prepare()
    rng, info, rows = np.random.default_rng(0), mne.create_info(20, 200.0, "eeg"), {}
    model = nica.LinearICA(method="pca").fit(mne.io.RawArray(rng.normal(size=(20, 5000)), info))
    for n in (60, 600):
        data = mne.EpochsArray(rng.normal(size=(n, 20, 200)), info), np.arange(n) % 3
        job = partial(nica.decode, model, *data, n_permutations=n_permutations)
        ours, theirs = timed(job, repeats=2)[1], []
        for dual in (True, False):
            with patch("nica_mne.decoding.svm.classify", partial(liblinear, dual=dual)):
                theirs.append(timed(job)[1])
        rows[n] = {"Our solver": ours, "`LinearSVC`": min(theirs), "Ratio": min(theirs) / ours}
    print(markdown(pd.DataFrame(rows).T.rename_axis("Trials"), 1))


if __name__ == "__main__":
    cyclopts.run(main)
