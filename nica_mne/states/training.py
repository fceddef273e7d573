"""What a hidden Markov chain learns from: samples, or the frames of an embedding."""

from dataclasses import dataclass

import numpy as np

from nica_mne.core.inference.gaussian_hmm import Emissions
from nica_mne.core.models.hidden_states import Overlap, swings_briefly
from nica_mne.core.stretches import Stretches
from nica_mne.embeddings.band_power import BandPower
from nica_mne.embeddings.base import Embedding
from nica_mne.embeddings.frames import Features, every, frames_apart
from nica_mne.unmixing.training_data import TrainingData

_ENOUGH_FRAMES = 10_000


@dataclass(frozen=True)
class ChainData:
    """The training data of a chain.

    Attributes
    ----------
    data : TrainingData
        After any embedding.
    stretches : Stretches
        The part of them that the chain is fitted to: one row in ``stride``.
    emissions : str
        What differs between states, unless the user says otherwise.
    overlap : Overlap | None
    stride : int
    """

    data: TrainingData
    stretches: Stretches
    emissions: Emissions
    overlap: Overlap | None = None
    stride: int = 1

    @classmethod
    def of(
        cls, white: TrainingData, embedding: Embedding | None, n_states: int | None
    ) -> "ChainData":
        """Pass white data through any embedding, and settle what follows from it."""
        by_power = isinstance(embedding, BandPower)
        # The means of n states span n - 1 dimensions.
        data = white.through(embedding, max(2, n_states - 1) if by_power and n_states else None)
        stretches, n = data.stretches, data.n_components
        if data.embedded is None:
            high_passed = data.conditions is not None and data.conditions.highpass > 0
            return cls(
                data, stretches, "variance" if high_passed or swings_briefly(stretches) else "both"
            )
        features = data.embedded.plan.features
        if by_power:
            overlap = overlap_of(features)._replace(null=white.null_frames(data.embedded, n))
            return cls(data, stretches.with_data(stretches.data[:, :n].copy()), "mean", overlap)
        # Neighbouring frames are nearly the same, so a long recording can spare some.
        stride = int(np.clip(len(stretches.data) // _ENOUGH_FRAMES, 1, features.overlap / 2 + 0.5))
        return cls(data, every(stretches, stride), "variance", overlap_of(features, stride), stride)

    def thinned(self, sources: np.ndarray) -> np.ndarray:
        """Keep the rows of the training data's sources that ``stretches`` holds."""
        return every(self.data.stretches.with_data(sources), self.stride).data


def overlap_of(features: Features, stride: int = 1) -> Overlap:
    """Tell a chain how much one frame in ``stride`` shares with the next."""
    window = frames_apart(features)
    step = -(-window // stride) if features.step == 1 else max(1, window // 2)
    return Overlap(stride / features.overlap, step)


def sped_up(transmat: np.ndarray, factor: float) -> np.ndarray:
    """Make every switch ``factor`` times as likely, so that visits last as long in other steps."""
    return factor * transmat + (1 - factor) * np.eye(len(transmat))
