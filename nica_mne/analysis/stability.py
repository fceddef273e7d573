"""Which components come back when the fit is repeated?"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.recordings import as_recordings
from nica_mne.analysis.refits import Refits
from nica_mne.core.arguments import check_count, generator
from nica_mne.core.metrics import matched_correlations
from nica_mne.core.stretches import from_mask
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.jobs import run_batched


def component_stability(
    model: BaseICA, X: Any, n_seeds: int = 3, *, random_state: Any = 0, n_jobs: int | None = None
) -> pd.DataFrame:
    """Refit with other seeds and on each half of ``X``, and match the components to the model's.

    Returns
    -------
    table : DataFrame
        For each component, its absolute correlation with its match over all of ``X``: the mean
        and the worst over "seeds", and the worse of the two "halves". The last column,
        "between halves", correlates those two matches with each other. It is the strictest, as
        they share no data; linear fits hardly depend on the seed.
    """
    check_count("n_seeds", n_seeds, 1)
    refits = Refits.of(model, X)
    data, bounds = refits.stretches.data, refits.stretches.bounds
    first = np.arange(len(data)) < len(data) // 2
    parts = [bounds] * n_seeds + [from_mask(half, bounds[:, 0]) for half in (first, ~first)]
    seeds = generator(random_state).integers(2**31, size=len(parts)).tolist()
    fits = run_batched(partial(refits.fit, data), list(zip(parts, seeds, strict=True)), n_jobs)
    own = model.unmixing_.stretches(as_recordings(X)).data
    sources = [fit.transform(data) for fit in fits]
    matches, sizes = zip(*(matched_correlations(own, other) for other in sources), strict=True)
    early, late = (x[:, match].T for x, match in zip(sources[-2:], matches[-2:], strict=True))
    table = {
        "seeds": np.mean(sizes[:-2], axis=0),
        "worst seed": np.min(sizes[:-2], axis=0),
        "halves": np.min(sizes[-2:], axis=0),
        "between halves": [abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(early, late, strict=True)],
    }
    return pd.DataFrame(table, index=pd.Index(model.get_feature_names_out(), name="component"))
