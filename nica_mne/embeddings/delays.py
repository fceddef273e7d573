"""The time-delay embedding."""

from dataclasses import dataclass

import numpy as np

from nica_mne.core.arguments import check_positive
from nica_mne.core.records import record
from nica_mne.core.stretches import Stretches, lengths, spread
from nica_mne.core.whitening import matrix_power
from nica_mne.embeddings.base import (
    Embedding,
    Plan,
    check_room,
    flattened,
    held_band,
    leading_axes,
    usual_top,
)
from nica_mne.embeddings.frames import Frames

_CYCLES, _MOST_EACH_SIDE = 4, 64
_MOST_SIGNALS, _MOST_FEATURES, _SAMPLES_PER_FEATURE = 64, 768, 10
_USUAL_OUTPUTS, _MEASURED = 40, 2**15


@record
@dataclass(frozen=True)
class DelayedCopies:
    """The `Features` of `Delays`: each sample, and some on each side ``spacing`` apart."""

    each_side: int
    spacing: int

    @property
    def offsets(self) -> np.ndarray:
        return self.spacing * np.arange(2 * self.each_side + 1)

    @property
    def step(self) -> int:
        return 1

    @property
    def overlap(self) -> float:
        return max(1, self.each_side * self.spacing)

    def firsts(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.full(len(sizes), -self.each_side * self.spacing), sizes

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        return windows


@record
@dataclass(repr=False, eq=False)
class Delays(Embedding):
    """Show a method the signals around each sample, so that it can see their frequencies.

    The leading principal components of the channels, up to 64, are each joined by earlier and
    later copies. A second PCA reduces all these to a few dozen dimensions. This is the embedding
    of Vidaurre et al. (2018), "Spontaneous cortical activity transiently organises into frequency
    specific phase-coupling networks".

    A component is then a filter in space and time. There is one value for each sample. At the
    edge of an epoch, a join or a BAD span, the signals are mirrored. In a group, each person's
    copies are whitened by their own covariance, or the states would tell people apart.

    Parameters
    ----------
    span : float | None
        The time from the earliest copy to the latest, in seconds, or samples without a rate.
        None takes four cycles of the highest frequency in the data, counted up to 48 Hz: about
        0.1 s for most M/EEG. A longer span resolves frequency better and time worse. The copies
        lie as far apart as the data's band allows.

    See Also
    --------
    BandPower : For states that last seconds or more.

    Examples
    --------
    >>> import nica_mne as nica
    >>> drawn = nica.datasets.simulate_frequency_states(duration=60, random_state=0)
    >>> model = nica.HMMNICA(n_states=4, embedding=nica.Delays(), sfreq=100, random_state=0)
    >>> model.fit(drawn.X).predict(drawn.X).shape
    (6000,)
    >>> model.embedding_
    Delays(span=0.08)
    """

    span: float | None = None

    aligns = True

    def check_params(self) -> None:
        if self.span is not None:
            check_positive("span", self.span)

    def describe(self, unit: str) -> str:
        return f"a time-delay embedding over {self.span:.3g} {unit} reduced by PCA"

    def plan(self, white: Stretches, colouring: np.ndarray, passed: tuple[float, float]) -> Plan:
        top = usual_top(white, *held_band(white, passed))
        if self.span is None:
            half = max(1, round(min(_CYCLES / top, np.median(lengths(white.bounds)) / 4) / 2))
        else:
            half = white.to_samples("span", self.span, 2) // 2
        # Two and a half copies a cycle tell all frequencies up to the highest apart.
        spacing = int(np.clip(0.4 / top, 1, half))
        features = DelayedCopies(round(half / spacing), spacing)
        if features.each_side > _MOST_EACH_SIDE:
            raise ValueError(
                f"span={self.span} takes {len(features.offsets)} copies of each signal, and the "
                f"limit is {2 * _MOST_EACH_SIDE + 1}. Lower span, low-pass filter the data, or use "
                "BandPower."
            )
        check_room(white, features.offsets[-1] + 1, 4, "span")
        room = min(_MOST_FEATURES, len(white.data) // _SAMPLES_PER_FEATURE) // len(features.offsets)
        # Half whitened: weak signals count, but not as much as the noise beneath them would.
        sizes = (colouring**2).sum(axis=0)[: np.clip(room, 1, _MOST_SIGNALS)] ** 0.25
        signals = np.eye(len(sizes), white.data.shape[1]) * (sizes / sizes.max())[:, None]
        return Plan(Delays(float(features.offsets[-1] / (white.sfreq or 1))), signals, features)

    def reduce(self, plan: Plan, signals: Stretches, means: np.ndarray, least: int) -> np.ndarray:
        frames = Frames.of(plan.features, signals.bounds)
        chosen = spread(np.arange(len(frames.starts)), _MEASURED)
        chunks = flattened(frames.read(plan.features, signals.data, chosen))
        covariance = np.asarray(sum((x.T @ x).astype(float) for x in chunks)) / len(chosen)
        usual = min(_USUAL_OUTPUTS, max(3 * len(plan.signals), 6), len(covariance))
        # Likewise half whitened in time, or the peak of the shared spectrum takes every dimension.
        n = len(plan.signals)
        shared = np.einsum("isjs->ij", covariance.reshape(-1, n, len(covariance) // n, n))
        floor = 0.1 * shared[0, 0] * np.eye(len(shared))
        even = np.kron(matrix_power(shared + floor, -0.25), np.eye(n))
        return even @ leading_axes(even @ covariance @ even, max(least, usual))
