"""Search for the demixer at a lower sampling rate, as ``fit(decim=...)`` asks.

The whitening, the maps and all else come from every sample, so the model keeps the data's rate.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.linalg import solve_triangular
from scipy.signal import firwin, resample_poly

from nica_mne.core.stretches import Stretches, from_lengths
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData

Decimation = Literal["subsample", "filter"]
"""What suits a method: any samples, if it ignores their order, or else a low-pass filter first."""
# A direction that keeps this share of its variance has lost nothing to the filter.
_WHOLE = 0.9


def decimated(stretches: Stretches, factor: int, how: Decimation) -> Stretches:
    """Keep one sample in ``factor`` of each stretch. The filter stops all that could alias."""
    parts = [stretches.data[start:stop] for start, stop in stretches.bounds]
    if how == "filter":
        taps = firwin(32 * factor + 1, 0.9 / factor).astype(np.float32)
        parts = [
            resample_poly(x, 1, factor, window=taps, padtype="reflect") if len(x) > 1 else x
            for x in parts
        ]
    else:
        parts = [x[::factor] for x in parts]
    return replace(
        stretches,
        data=np.concatenate(parts, dtype=np.float32),
        bounds=from_lengths(np.array([len(x) for x in parts])),
        sfreq=stretches.sfreq and stretches.sfreq / factor,
    )


def demix_decimated(
    demix: Callable[[TrainingData], Solution], data: TrainingData, factor: int, how: Decimation
) -> tuple[Solution, int]:
    """Give what ``demix`` finds in decimated data, and their number of samples.

    A ValueError says why they will not do.
    """
    few = decimated(data.stretches, factor, how)
    if len(few.data) < 10 * data.n_components:
        raise ValueError("it would leave too few samples")
    if how == "subsample":
        return demix(replace(data, stretches=few)), len(few.data)
    if not few.sfreq:
        raise ValueError("without sfreq, durations are counted in samples")
    covariance = (few.data.T @ few.data).astype(float) / len(few.data)
    # A triangular whitener leaves the leading dimensions in their order.
    root = np.linalg.cholesky(covariance + 1e-4 * np.eye(len(covariance)))
    whitener = solve_triangular(root, np.eye(len(root)), lower=True)
    white = few.with_data(few.data @ whitener.T.astype(np.float32))
    found = demix(replace(data, stretches=white))
    filters, describe = found.demixer.filters, found.describe
    n_dims = filters.shape[1]
    if found.demixer.network is not None and covariance.diagonal()[:n_dims].min() < _WHOLE:
        raise ValueError("a network must learn from the whole band that it is used on")

    def describe_few(sources: np.ndarray) -> None:
        if describe is not None:
            describe(decimated(data.stretches.with_data(sources), factor, how).data)

    demixer = replace(found.demixer, filters=filters @ whitener[:n_dims, :n_dims])
    return replace(found, demixer=demixer, describe=describe_few), len(few.data)
