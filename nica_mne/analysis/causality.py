"""Which of two nonstationary signals causes the other?"""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from nica_mne.adapters.channels import listed, pick_channels
from nica_mne.adapters.recordings import as_recordings
from nica_mne.core.arguments import check_option, check_positive, generator
from nica_mne.core.stretches import lengths
from nica_mne.core.structure.dependence import entropy, hsic_test
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.nonlinear import NothingFoundWarning
from nica_mne.estimators.tcl import TCL

_LEAST_SEGMENT, _LEAST_ALPHA = 32, 1e-4
_STEP = 0.01
# An assumption is rejected at this share of alpha, so that few true pairs are lost.
_STRICT = 0.02
_METHODS = ("tests", "likelihood")


@dataclass(frozen=True, eq=False)
class CausalDirection:
    """The verdict on a pair, and the evidence of both methods.

    Attributes
    ----------
    method : "tests" | "likelihood"
        The method that `cause` uses.
    alpha : float
        The level of the tests.
    names : list of str
        The two channels.
    p_values : ndarray, shape (2, 2)
        That each variable (row) is independent of each estimated disturbance (column).
    log_likelihood_ratios : ndarray, shape (n_segments,)
        In nats a sample; positive if the first variable is the likelier cause.
    model : TCL
        Its sources are the disturbances.
    violations : list of str
        The assumptions that the data contradict. If there are any, neither method decides.
    """

    method: Literal["tests", "likelihood"]
    alpha: float
    names: list[str]
    p_values: np.ndarray
    log_likelihood_ratios: np.ndarray
    model: TCL
    violations: list[str]

    @property
    def cause(self) -> int | None:
        """The cause's place in ``names``, or None for undecided."""
        return self.verdict(self.method)

    def verdict(self, method: Literal["tests", "likelihood"]) -> int | None:
        """Give the cause by either method, from the same fit.

        Parameters
        ----------
        method : "tests" | "likelihood"
            As in `causal_direction`.

        Returns
        -------
        cause : 0 | 1 | None
            Its place in ``names``, or None for undecided.
        """
        check_option("method", method, _METHODS)
        if method == "tests":
            causes = np.nonzero(self.p_values > self.alpha / 4)[0].tolist()
        else:
            test = stats.ttest_1samp(self.log_likelihood_ratios, 0)
            likelier = int(test.statistic < 0)
            possible = self.p_values[likelier].max() > _STRICT * self.alpha
            causes = [likelier] if test.pvalue < self.alpha and possible else []
        return causes[0] if len(causes) == 1 and not self.violations else None

    def __str__(self) -> str:
        if self.cause is None:
            return "undecided"
        return f"{self.names[self.cause]} -> {self.names[1 - self.cause]}"


@fill_doc
def causal_direction(
    X: Any,
    *,
    segment_length: float | None = None,
    method: Literal["tests", "likelihood"] = "tests",
    alpha: float = 0.05,
    picks: Any = None,
    sfreq: float | None = None,
    n_layers: int = 8,
    max_steps: int = 2000,
    random_state: Any = None,
    verbose: bool | str | int | None = None,
) -> CausalDirection:
    """Find the cause in a pair whose disturbances change in variance (NonSENS).

    Monti, Zhang & Hyvärinen (2019), "Causal discovery with general non-linear relationships using
    non-linear ICA". `TCL` estimates the disturbances; a cause is independent of its effect's.
    The effect must be instantaneous, with no common cause. Field spread is one, so never use
    this on a pair of MEG or EEG sensors.

    Parameters
    ----------
    X : Raw | Epochs | ndarray | list
        As for ``fit``, with two channels once ``picks`` is applied.
    %(segment_length)s
    method : "tests" | "likelihood"
        "tests" decides if exactly one of the four pairs of a variable and a disturbance passes
        for independent, each at the level ``alpha / 4``. "likelihood" decides if the ratio of
        the two directions' likelihoods differs from 1 at the level ``alpha``. Neither decides if
        the data contradict the model, as they do when a variable is measured with noise.
    alpha : float
        The level of the tests, from 0.0001 to 1.
    picks : str | list | slice | None
        The two channels, by type, name or number.
    sfreq : float | None
        The sampling rate of arrays, in Hz.
    n_layers, max_steps : int
        The depth of the network that estimates the disturbances, and its most gradient steps.
    %(random_state)s
    verbose : bool | str | int | None
        MNE's log level.

    Returns
    -------
    result : CausalDirection
    """
    check_option("method", method, _METHODS)
    if not _LEAST_ALPHA <= check_positive("alpha", alpha) < 1:
        raise ValueError(f"alpha must be at least {_LEAST_ALPHA} and under 1, got {alpha!r}.")
    recordings, rng = as_recordings(X), generator(random_state)
    if len(names := pick_channels(recordings, picks)) != 2:
        raise ValueError(
            f"causal_direction takes two good channels, got {len(names)} ({listed(names)}). Choose "
            "them with picks; an array must have shape (times, 2) or (epochs, 2, times)."
        )
    model = TCL(
        n_components=2,
        segment_length=segment_length,
        bands=None,
        refine=True,
        n_layers=n_layers,
        max_steps=max_steps,
        picks=picks,
        sfreq=sfreq,
        random_state=int(rng.integers(2**31)),
        verbose=verbose,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Training was cut short", ConvergenceWarning)
        warnings.simplefilter("ignore", NothingFoundWarning)
        stretches = model.fit(recordings).unmixing_.stretches(recordings)
    segments = model.source_model(stretches).segments
    if (shortest := np.median(lengths(segments))) < _LEAST_SEGMENT:
        raise ValueError(
            f"Segments of {stretches.describe(shortest)} are too short to test within: "
            f"segment_length must be at least {stretches.describe(_LEAST_SEGMENT)}."
        )
    disturbances = stretches.data.astype(np.float64)
    inputs, filters = model.unmixing_.mix(disturbances), model.unmixing_.people[0].filters
    assert inputs is not None
    observed = np.linalg.solve(filters, inputs.T).T
    n_draws = round(max(2000, 100 / alpha))
    p_values = np.array(
        [[hsic_test(x, n, segments, rng, n_draws) for n in disturbances.T] for x in observed.T]
    )
    # slopes[i, t, k]: how disturbance k follows variable i.
    steps = _STEP * observed.std(axis=0)
    slopes = [
        (
            model.unmixing_.demix(inputs + step * along)
            - model.unmixing_.demix(inputs - step * along)
        )
        / (2 * step)
        for step, along in zip(steps, filters.T, strict=True)
    ]
    ratios = _likelihood_ratios(observed, disturbances, np.array(slopes), segments)
    level = _STRICT * alpha
    steady = _steadiness(disturbances, segments)
    independent = hsic_test(disturbances[:, 0], disturbances[:, 1], segments, rng, n_draws)
    holds = {
        "Each disturbance changes in variance, in its own way.": steady < level,
        "The disturbances are independent.": independent > level,
        "One variable is independent of the other's disturbance.": p_values.max() > level,
    }
    violations = [assumption for assumption, held in holds.items() if not held]
    return CausalDirection(method, alpha, model.ch_names_, p_values, ratios, model, violations)


def _steadiness(disturbances: np.ndarray, segments: np.ndarray) -> float:
    """Give the greatest p-value that a disturbance's size, or their ratio, is steady.

    A steady disturbance could be noise in the measurement of the cause, which reverses the
    direction. The test is an analysis of variance, with each segment measured in four parts.
    """
    parts = [np.array_split(disturbances[a:b], 4) for a, b in segments]
    sizes = np.log([[x.std(axis=0) + 1e-12 for x in own] for own in parts])
    return float(stats.f_oneway(*np.dstack([sizes, np.diff(sizes)])).pvalue.max())


def _likelihood_ratios(
    observed: np.ndarray, disturbances: np.ndarray, slopes: np.ndarray, segments: np.ndarray
) -> np.ndarray:
    """Give each segment's log-likelihood of 0 -> 1, less that of 1 -> 0.

    A direction's is -H(cause) - H(n) + E log |dn / d effect|, for the disturbance n that suits
    it better over all segments.
    """
    # A disturbance that does not follow the effect at all has a slope of zero.
    stretch = np.log(np.abs(slopes[::-1]) * observed.std(axis=0)[::-1, None, None] + 1e-6)
    observed = observed / observed.std(axis=0)
    table = np.array(
        [
            stretch[:, a:b].mean(axis=1)
            - entropy(observed[a:b])[:, None]
            - entropy(disturbances[a:b])
            for a, b in segments
        ]
    )
    first, second = table.mean(axis=0).argmax(axis=1)
    return table[:, 0, first] - table[:, 1, second]
