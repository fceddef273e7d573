"""What a network's sources look like from its inputs, measured on a few windows of data."""

from dataclasses import dataclass

import numpy as np

from nica_mne.core.records import record
from nica_mne.core.stretches import from_lengths, indices, lengths, spread, tile

_LONGEST = 128
_N_UNITS = 256
_PENALTIES = (np.inf, 1.0, 1e-2, 1e-4)
# A source can follow a magnitude only if a linear map explains less of it than this.
_MOSTLY_LINEAR = 0.5


@record
@dataclass(frozen=True)
class Decoder:
    """A regression from sources back to inputs, on the sources and on random ReLUs of them."""

    units: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, sources: np.ndarray, inputs: np.ndarray, held_out: np.ndarray) -> "Decoder":
        """Fit by ridge. The held-out samples set the ReLUs' penalty, which can rule them out."""
        n = sources.shape[1]
        units = np.random.default_rng(0).normal(size=(n + 1, _N_UNITS)) / np.sqrt(n)
        # Some bend along one source alone, where a distortion of that source needs them.
        own = _N_UNITS // 2
        units[:n, :own], units[n, :own] = np.eye(n)[:, np.arange(own) % n], units[n, :own] * n**0.5
        features = _features(sources, units)
        train, test = features[~held_out], features[held_out]
        gram, across = train.T @ train / len(train), train.T @ inputs[~held_out] / len(train)
        fits = []
        for penalty in _PENALTIES:
            ridge = np.r_[np.full(n + 1, 1e-8), np.full(_N_UNITS, min(penalty, 1e12))]
            fits.append(np.linalg.solve(gram + np.diag(ridge), across))
        best = min(fits, key=lambda weights: ((test @ weights - inputs[held_out]) ** 2).sum())
        return cls(units.astype(np.float32), best.astype(np.float32))

    def __call__(self, sources: np.ndarray) -> np.ndarray:
        """Take (n_samples, n_components) to (n_samples, n_inputs)."""
        chunks = np.array_split(sources, 1 + len(sources) // 4096)
        return np.concatenate([_features(x, self.units) @ self.weights for x in chunks])


@record
@dataclass(frozen=True)
class NetworkSummary:
    """How one person's nonlinear sources relate to their channels.

    Attributes
    ----------
    linearity : ndarray, shape (n_components,)
        The held-out R² of each source's best linear approximation.
    amplitudes : ndarray, shape (n_channels, n_components)
        For a source that follows the magnitude of a signal, that signal's size at each channel.
        The other columns are zero.
    decoder : Decoder | None
        None where the network has its own way back.
    error : float
        The share of the inputs' variance, at the channels, that the way back misses.
    covariance : ndarray, shape (n_components, n_components) | None
        That of the sources, where it is known.
    """

    linearity: np.ndarray
    amplitudes: np.ndarray
    decoder: Decoder | None
    error: float
    covariance: np.ndarray | None

    @classmethod
    def of(
        cls,
        inputs: np.ndarray,
        sources: np.ndarray,
        mixed: np.ndarray | None,
        held_out: np.ndarray,
        mixing: np.ndarray,
        scale: np.ndarray,
    ) -> "NetworkSummary":
        """Measure on samples of the inputs, their sources and the network's way back from those.

        ``mixing`` takes inputs to channels, whose units ``scale`` makes alike.
        """
        decoder = None
        if mixed is None:
            decoder = Decoder.fit(sources, inputs, held_out)
            mixed = decoder(sources)
        metric = mixing.T / scale**2 @ mixing
        missed, whole = (
            (x[held_out] @ metric * x[held_out]).sum() for x in (inputs - mixed, inputs)
        )
        linearity = _held_out_fit(inputs, sources, held_out)
        amplitudes = power_maps(inputs, sources, held_out, linearity, mixing)
        error, covariance = float(missed / max(whole, 1e-300)), np.atleast_2d(np.cov(sources.T))
        return cls(linearity, amplitudes, decoder, error, covariance)


def power_maps(
    inputs: np.ndarray,
    sources: np.ndarray,
    held_out: np.ndarray,
    linearity: np.ndarray,
    mixing: np.ndarray,
) -> np.ndarray:
    """Give `NetworkSummary.amplitudes`, where a magnitude explains more than ``linearity``."""
    amplitudes = np.zeros((len(mixing), sources.shape[1]))
    for k in np.flatnonzero(linearity < _MOSTLY_LINEAR):
        axes = _power_axes(inputs[~held_out], sources[~held_out, k])
        magnitude = np.linalg.norm(inputs @ axes, axis=1, keepdims=True)
        if _held_out_fit(magnitude, sources[:, [k]], held_out)[0] > max(linearity[k], 0.1):
            amplitudes[:, k] = np.linalg.norm(mixing @ axes, axis=1)
    return amplitudes


def take_windows(bounds: np.ndarray, most: int = 128) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose at most ``most`` short windows, spread over ``bounds``.

    Gives their samples, their bounds when laid end to end, and a mask of every fifth window.
    """
    sizes = lengths(bounds)
    length = int(np.clip(sizes.sum() // 20, 1, min(_LONGEST, np.median(sizes))))
    windows = spread(tile(bounds, length), most)
    held_out = np.arange(len(windows)) % 5 == 1
    return indices(windows), from_lengths(lengths(windows)), np.repeat(held_out, lengths(windows))


def _features(sources: np.ndarray, units: np.ndarray) -> np.ndarray:
    affine = np.column_stack([sources, np.ones(len(sources))])
    return np.column_stack([affine, np.maximum(affine @ units, 0)])


def _held_out_fit(x: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Give the R² of a linear regression of each column of ``y`` on ``x``, from 0 to 1."""
    x, y = (values - values[~held_out].mean(axis=0) for values in (x, y))
    train = x[~held_out]
    weights = np.linalg.pinv(train.T @ train, 1e-12, hermitian=True) @ train.T @ y[~held_out]
    missed = ((y[held_out] - x[held_out] @ weights) ** 2).sum(axis=0)
    return (1 - missed / np.maximum((y[held_out] ** 2).sum(axis=0), 1e-300)).clip(0, 1)


def _power_axes(inputs: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Give the directions whose power covaries most with a source, weighted by how much.

    They are the leading eigenvectors of the source-weighted covariance, of either sign: a source
    may as well fall as rise with the power.
    """
    values, axes = np.linalg.eigh(inputs.T * (source - source.mean()) @ inputs)
    values = values / (values[np.abs(values).argmax()] or 1)
    return axes[:, values > 0.5] * np.sqrt(values[values > 0.5])
