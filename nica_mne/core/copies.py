"""Find trials that hold the same samples, even shifted, filtered, rescaled or cleaned.

Each trial is reduced to a few white signals in one band. Cross-spectra, which a filter and a small
shift leave as they are, propose pairs. The cross-correlation of each pair then decides.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d
from scipy.signal.windows import tukey
from scipy.sparse import coo_array, csgraph

_N_SIGNALS, _BUCKET, _MOST_COPIES = 12, 4096, 8
_LEAST_CORRELATION, _LEAST_OVERLAP = 0.45, 0.08
_LEAST_EVIDENCE = 40  # Minus the log of the chance that unrelated trials correlate as well.


class Copies(NamedTuple):
    """Pairs of trials that share samples. ``second`` starts ``lag`` trial lengths later."""

    first: np.ndarray
    second: np.ndarray
    lag: np.ndarray
    correlation: np.ndarray


def band_spectra(trials: np.ndarray, bins: slice) -> np.ndarray:
    """Take (trials, channels, times) to some bins of their spectra, each trial of unit size."""
    x = np.nan_to_num(trials - trials.mean(axis=2, keepdims=True), posinf=0, neginf=0)
    x /= np.abs(x).max(axis=(1, 2), keepdims=True) + 1e-300
    x *= tukey(x.shape[2] + 2, 0.15)[1:-1]
    return fft.rfft(x.astype(np.float32))[..., bins]


def spatial_whitener(spectra: np.ndarray) -> np.ndarray:
    """Give filters to the leading principal components, so that no one source dominates."""
    x = _unit(spectra, (1, 2)).transpose(1, 0, 2).reshape(spectra.shape[1], -1).astype(complex)
    variances, axes = np.linalg.eigh((x @ x.conj().T).real)
    kept = np.flatnonzero(variances >= 1e-10 * variances[-1])[-_N_SIGNALS:]
    return (axes[:, kept] / np.sqrt(variances[kept] + 1e-30)).T.astype(np.float32)


def find_copies(spectra: np.ndarray, cells: np.ndarray, suspects: np.ndarray) -> Copies:
    """Find the pairs of trials that share samples.

    Parameters
    ----------
    spectra : ndarray, shape (n_trials, n_signals, n_bins)
        Of spatially white signals. They are overwritten.
    cells : ndarray of int, shape (n_trials,)
        Trials of one cell may share an evoked response, which is no sign of a copy.
    suspects : ndarray of int, shape (2, n_pairs)
        Pairs to test besides those that look alike, such as neighbours in time.
    """
    n_trials, rng = len(spectra), np.random.default_rng(0)
    members = np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1])
    for own in (own for own in members if len(own) >= 5):
        spectra[own] = _without_mean(spectra[own])
    for start in range(0, n_trials, _BUCKET):
        spectra[start : start + _BUCKET] = _flatten(spectra[start : start + _BUCKET])
    # Trials that overlap by half or less are more alike in their halves than as wholes.
    half = max(2, spectra.shape[2] // 2)
    x = fft.ifft(spectra)
    halves = fft.fft(np.concatenate([x[..., :half], x[..., -half:]]))
    alike = [_lookalikes(spectra, 3, rng), _lookalikes(halves, 1, rng) % n_trials]
    pairs = np.sort(np.hstack([suspects, *alike]), axis=0)
    first, second = np.unique(pairs[:, pairs[0] != pairs[1]], axis=1)
    lag, correlation, evidence = _correlate(spectra, first, second)
    # A response or a heartbeat that all trials have makes any two alike. A copy must be closer.
    some = rng.integers(n_trials, size=200)
    others = (some + rng.integers(1, n_trials, size=200)) % n_trials
    _, usual, usual_evidence = _correlate(spectra, some, others)
    usual = np.quantile(usual * (usual_evidence > _LEAST_EVIDENCE / 4), 0.8)
    least = max(_LEAST_CORRELATION, min(1 - (1 - usual) / 4, 2 * usual))
    found = (evidence > _LEAST_EVIDENCE) & (correlation > least)
    # So is a waveform that many trials have at one latency, unless it is all that they hold.
    aligned = found & (lag == 0)
    graph = coo_array((correlation[aligned], (first[aligned], second[aligned])), (n_trials,) * 2)
    family = csgraph.connected_components(graph, directed=False)[1]
    found &= (
        ~aligned | (np.bincount(family)[family[first]] <= _MOST_COPIES) | (correlation > 0.9999)
    )
    return Copies(first[found], second[found], lag[found], correlation[found])


def _unit(x: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    return x / (np.sqrt((np.abs(x) ** 2).sum(axis=axis, keepdims=True)) + 1e-18)


def _without_mean(spectra: np.ndarray) -> np.ndarray:
    """Take the mean response out of each trial, at the size that it has there."""
    spectra = _unit(spectra, (1, 2))
    mean = spectra.mean(axis=0)
    # A mean no larger than that of noise is no response, and would only blur the copies.
    if (np.abs(mean) ** 2).sum() < 1.5 / len(spectra):
        return spectra
    mean = _unit(mean, (0, 1))
    rest = spectra - (spectra * mean.conj()).real.sum(axis=(1, 2), keepdims=True) * mean
    return rest * (np.abs(rest).max(axis=(1, 2), keepdims=True) > 1e-5)


def _flatten(spectra: np.ndarray) -> np.ndarray:
    """Undo any filter, and limit the weight of single rhythms and of single moments."""
    power = uniform_filter1d((np.abs(_unit(spectra, (1, 2))) ** 2).sum(axis=1), 3)[:, None]
    floor = 3e-3 * np.quantile(power, 0.85, axis=2, keepdims=True) + 1e-20
    x = fft.ifft(_unit(spectra, (1, 2)) / np.sqrt(np.abs(power) + floor))
    size = np.sqrt((np.abs(x) ** 2).sum(axis=1, keepdims=True))
    x /= np.maximum(size, 1.3 * np.median(size, axis=2, keepdims=True)) + 1e-18
    return _unit(fft.fft(x), (1, 2))


def _lookalikes(spectra: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pair each trial with the ``count`` whose cross-spectra are most like its own.

    Many trials are first sorted into buckets by random projections, so that time stays linear.
    """
    n_trials, n_signals, n_bins = spectra.shape
    rows, columns = np.triu_indices(n_signals, int(n_signals > 3))
    nearest = np.argsort(columns - rows, kind="stable")[: max(12, 1024 // n_bins)]
    products = spectra[:, rows[nearest]] * spectra[:, columns[nearest]].conj()
    # What varies slowly with frequency belongs to the sources, and not to these samples.
    keys = np.ascontiguousarray(np.diff(products)).reshape(n_trials, -1).view(np.float32)
    keys = _unit(keys - keys.mean(axis=0), 1)
    pairs = []
    for _ in range(1 if n_trials <= _BUCKET else 4):
        buckets = [np.arange(n_trials)]
        while len(buckets[0]) > _BUCKET:
            side = keys @ rng.normal(size=keys.shape[1]).astype(np.float32)
            buckets = [h for b in buckets for h in np.array_split(b[np.argsort(side[b])], 2)]
        for own in buckets:
            some = keys[own]
            likeness = some @ some.T
            np.fill_diagonal(likeness, -np.inf)
            for _ in range(count):
                best = likeness.argmax(axis=1)
                likeness[np.arange(len(own)), best] = -np.inf
                pairs.append([own, own[best]])
    return np.hstack(pairs)


def _correlate(spectra: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give each pair's best lag, its correlation where the two then overlap, and the evidence."""
    n_signals, n_bins = spectra.shape[1:]
    lags = fft.fftfreq(8 * n_bins, 0.5)
    shortest = min(1, max(_LEAST_OVERLAP, 12 / (n_signals * n_bins), 2 / n_bins))
    usable = np.abs(lags) <= 1 - shortest
    lags, overlap = lags[usable], (1 - np.abs(lags[usable])).astype(np.float32)
    steps = np.minimum(np.ceil(overlap * n_bins + 0.3).astype(int), n_bins) - 1
    found = []
    for start in range(0, len(first), _BUCKET):
        pairs = np.array([first[start : start + _BUCKET], second[start : start + _BUCKET]])
        trials, (a, b) = np.unique(pairs, return_inverse=True)
        x = fft.ifft(spectra[trials], norm="ortho")
        padded, energy = fft.fft(x, 2 * n_bins), (np.abs(x) ** 2).sum(axis=1)
        cross = np.einsum("psf,psf->pf", padded[a], padded.conj()[b])
        products = np.abs(4 * fft.ifft(cross, 8 * n_bins)[:, usable]) ** 2
        head, tail = energy.cumsum(axis=1)[:, steps], energy[:, ::-1].cumsum(axis=1)[:, steps]
        shared = np.where(lags > 0, tail[a] * head[b], head[a] * tail[b])
        squared = np.minimum(products / (shared + 1e-12), 1 - 1e-6)
        # The other lags tell how far unrelated trials correlate. A steady rhythm does at them all.
        chance = np.median(squared * overlap, axis=1, keepdims=True) / np.log(2)
        freedom = overlap / np.maximum(chance, 1 / (n_signals * n_bins))
        evidence = (1 - freedom) * np.log1p(-squared)
        best = np.arange(len(a)), evidence.argmax(axis=1)
        found.append([lags[best[1]], np.sqrt(squared[best]), evidence[best]])
    return np.hstack(found)
