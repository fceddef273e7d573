"""Which components come back when the fit is repeated?"""

from typing import Any

import numpy as np
import pandas as pd

from nica_mne.core.arguments import check_count, generator
from nica_mne.core.metrics import matched_correlations
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.jobs import run_batched
from nica_mne.estimators.refits import Refits, between


@fill_doc
def component_stability(
    model: BaseICA, X: Any, n_seeds: int = 3, *, random_state: Any = 0, n_jobs: int | None = None
) -> pd.DataFrame:
    """Refit with other seeds and on each half of ``X``, and match the components to the model's.

    Parameters
    ----------
    model : estimator
        Fitted to ``X``, of one person.
    %(X)s
    n_seeds : int
        How many times all of ``X`` is fitted again.
    %(random_state)s
    %(n_jobs)s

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
    parts = [refits.stretches.bounds] * n_seeds + refits.halves(2)
    seeds = generator(random_state).integers(2**31, size=len(parts)).tolist()
    sources = run_batched(refits.sources, list(zip(parts, seeds, strict=True)), n_jobs)
    sizes = [matched_correlations(refits.own_sources, other)[1] for other in sources]
    table = {
        "seeds": np.mean(sizes[:-2], axis=0),
        "worst seed": np.min(sizes[:-2], axis=0),
        "halves": np.min(sizes[-2:], axis=0),
        "between halves": between(refits.own_sources, *sources[-2:]),
    }
    return pd.DataFrame(table, index=pd.Index(model.get_feature_names_out(), name="component"))
