"""A quick look for states that a model of the present sample cannot see."""

import numpy as np

from nica_mne.core.evidence import CLEARLY, standard_error
from nica_mne.core.models.hidden_states import HiddenStates, Overlap
from nica_mne.core.stretches import Stretches, from_lengths, indices, lengths, spread, tile
from nica_mne.embeddings.delays import Delays
from nica_mne.embeddings.fitting import embed
from nica_mne.unmixing.training_data import TrainingData

_SIGNALS, _DIMENSIONS, _STATES = 8, 16, 4
_LEAST_SAMPLES, _MOST_SAMPLES, _SHORTEST, _BLOCK = 4000, 24_000, 100, 2000
# Delays must gain this many times as much, and this much more. A few states cannot gain over 0.8.
_FACTOR, _MARGIN, _MOST_GAIN = 2, 0.1, 0.8


def gain_with_delays(data: TrainingData, plain: float) -> float | None:
    """Give what a small fit with `Delays` gains over its null, if that is far over ``plain``."""
    white, needed = data.stretches, _FACTOR * max(plain, 0) + _MARGIN
    blocks = white.bounds[lengths(white.bounds) >= _SHORTEST]
    if needed > _MOST_GAIN or lengths(blocks).sum() < _LEAST_SAMPLES:
        return None
    blocks = tile(blocks, int(min(_BLOCK, np.median(lengths(blocks)))))
    blocks = spread(blocks, int(_MOST_SAMPLES / lengths(blocks).mean()))
    x, bounds = white.data[indices(blocks), :_SIGNALS], from_lengths(lengths(blocks))
    some = Stretches(x, bounds, np.zeros(len(bounds), int), white.sfreq)
    plan = Delays().plan(some, data.colouring[:, :_SIGNALS], data.passed)
    embedded, frames = embed(plan, some, 1)
    frames = frames.with_data(frames.data[:, :_DIMENSIONS].copy())
    overlap, n = Overlap(1 / plan.features.overlap, embedded.window), frames.data.shape[1]
    model = HiddenStates(frames, _STATES, "variance", n, 1, overlap)
    filters = model.initial_filters(frames.data, n).astype(np.float32)
    gains = model.gains_over_null(frames.data @ filters.T)
    far = gains.mean() > max(needed, CLEARLY * standard_error(gains))
    return float(gains.mean()) if far else None
