"""Does a method find more in the data than in surrogates that lack what it uses?"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nica_mne.core.arguments import check_count, generator
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.jobs import run_batched
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.estimators.refits import Refits


@dataclass(frozen=True, eq=False)
class SurrogateTest:
    """The held-out score of a fit to the data, and those of fits to ``null`` data."""

    score: float
    null_scores: np.ndarray
    null: str

    @property
    def p_value(self) -> float:
        """The share of fits, the real one included, that scored as well as the real one."""
        return float(1 + (self.null_scores >= self.score).sum()) / (1 + len(self.null_scores))


@fill_doc
def surrogate_test(
    model: NonlinearICA,
    X: Any,
    n_surrogates: int = 19,
    *,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> SurrogateTest:
    """Repeat the whole fit on ``X`` and on surrogates of it.

    Methods that need nonstationarity get phase-randomised data, which keep all spectra and
    cross-spectra. `PCL` gets data shuffled in time, which keep the distribution of the samples.
    Every fit makes a quick form of this check with its demixer frozen, in ``identified_``.

    Parameters
    ----------
    model : estimator
        Fitted to ``X``.
    %(X)s
    n_surrogates : int
        How many surrogates are fitted. The smallest p-value is ``1 / (n_surrogates + 1)``.
    %(random_state)s
    %(n_jobs)s

    Returns
    -------
    result : SurrogateTest
        With ``score`` and ``null_scores``, in nats a sample, and ``p_value``.
    """
    if not isinstance(model, NonlinearICA):
        raise TypeError(
            f"surrogate_test takes a method with a held-out score, got {type(model).__name__}. "
            "For a linear model, give one such as TCL n_layers=1."
        )
    check_count("n_surrogates", n_surrogates, 1)
    refits = Refits.of(model, X)
    stretches, assumption = refits.stretches, model.source_model(refits.stretches)

    def score(rng: np.random.Generator, real: bool) -> float:
        data = stretches.data if real else assumption.surrogate(stretches.data, rng)
        return float(refits.fit(data, stretches.bounds, int(rng.integers(2**31))).score_)

    streams = generator(random_state).spawn(n_surrogates + 1)
    real, *nulls = run_batched(score, [(rng, i == 0) for i, rng in enumerate(streams)], n_jobs)
    return SurrogateTest(real, np.array(nulls), assumption.null)
