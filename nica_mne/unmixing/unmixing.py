"""All that a fit leaves: the map from a recording to its sources, and back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nica_mne.adapters.channels import listed
from nica_mne.adapters.conditions import check_rate
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.scan import find_good
from nica_mne.core.networks.demixers import Network
from nica_mne.core.records import record
from nica_mne.core.stretches import Stretches, from_lengths, indices, lengths
from nica_mne.core.threads import one_thread
from nica_mne.embeddings.band_power import LogPower
from nica_mne.embeddings.fitting import n_features, rate_of
from nica_mne.embeddings.frames import FittedEmbedding
from nica_mne.unmixing.person import Person
from nica_mne.unmixing.reasons import why_only_as_fitted

_SHORT = 4096


@record
@dataclass(frozen=True, eq=False)
class Unmixing:
    """Channels to inputs by each person's filters; inputs to sources by what they all share.

    The sources are the inputs themselves or, with a network, ``closing @ network(inputs) -
    offset``. Methods that read a recording need one person: choose with `of`. Their arrays have
    time as the first axis, and epochs lie end to end.

    Attributes
    ----------
    method : str
        The estimator's name, for messages.
    channels : list of str
        Those that are good in anyone.
    sfreq : float | None
        The sampling rate of the fit, in Hz.
    subjects : list | None
        A label for each of ``people``; None if the fit was given none.
    people : list of Person
    shared : ndarray, shape (n_inputs, n_channels)
        From a person's aligned channels to the inputs; it lets someone new join.
    network : Network | None
    closing : ndarray, shape (n_components, n_components)
    offset : ndarray, shape (n_components,)
    any_band : bool
        Whether the map commutes with filters and averages, so that it suits any band.
    correlated : bool
        Whether the sources carry each other's signals. They are then removed by regression.
    embedding : FittedEmbedding | None
        What takes the inputs to frames, which then stand in for them. None for a model of the
        present sample.
    """

    method: str
    channels: list[str]
    sfreq: float | None
    subjects: list[Any] | None
    people: list[Person]
    shared: np.ndarray
    network: Network | None = None
    closing: np.ndarray = field(default_factory=lambda: np.empty(0))
    offset: np.ndarray = field(default_factory=lambda: np.empty(0))
    any_band: bool = True
    correlated: bool = False
    embedding: FittedEmbedding | None = None

    @property
    def n_components(self) -> int:
        """The number of sources."""
        return len(self.people[0].variances)

    @property
    def person(self) -> Person:
        """The only person."""
        if len(self.people) > 1:
            raise self._unknown(None)
        return self.people[0]

    def of(self, subject: Any) -> "Unmixing":
        """Keep one person of a group; None keeps everyone."""
        if subject is None:
            return self
        if self.subjects is None:
            raise ValueError("subject is for group models; this one was fitted without subjects.")
        if subject not in self.subjects:
            raise self._unknown(subject)
        return replace(self, subjects=[subject], people=[self.people[self.subjects.index(subject)]])

    def as_in_group(self, person: Person, patterns: np.ndarray) -> np.ndarray:
        """Give someone's patterns the signs in which people are averaged. Power has no sign."""
        of_power = self.embedding is not None and isinstance(self.embedding.features, LogPower)
        alone = len(self.people) == 1
        return patterns if of_power or alone else person.sensors.as_in_group(patterns)

    def rate(self, recording: Recording) -> float | None:
        """Give a recording's sampling rate in Hz; an array has that of the fit."""
        return self.sfreq if recording.info is None else recording.info["sfreq"]

    def match(self, recording: Recording, same_band: bool = False) -> list[str]:
        """Name the recording's channels that the model uses, or refuse it with the reason.

        ``same_band`` is for results that depend on the filter, as states and scores do.
        """
        if (why := why_only_as_fitted(self, same_band)) and self.sfreq:
            check_rate(self.rate(recording) or 0, self.sfreq, "the model was fitted on", why)
        any_band = self.any_band and not same_band
        return self.person.sensors.match(recording, self.method, None if any_band else why)

    def input_chunks(self, recording: Recording) -> Iterator[tuple[slice, np.ndarray]]:
        """Check a recording, and then yield parts of its timeline with their inputs."""
        person, names = self.person, self.match(recording)
        person.sensors.check_alive(recording, names)
        return person.sensors.project(recording, names, person.filters)

    def inputs(self, recording: Recording) -> np.ndarray:
        """Give the inputs, shape (n_times, n_inputs)."""
        return np.concatenate([inputs for _, inputs in self.input_chunks(recording)])

    def sources(self, recording: Recording) -> np.ndarray:
        """Give the sources, shape (n_times, n_components)."""
        if self.embedding is not None:
            return self.frames(recording)[0][self.embedding.nearest(recording.unbroken())]
        if self.network is not None and self.network.uses_time:
            return self.demix(self.inputs(recording), recording.unbroken())
        sources = np.empty((self.n_components, recording.n_times)).T
        # A short chunk of a stream is done before threads could be arranged.
        with one_thread() if recording.n_times > _SHORT else nullcontext():
            for span, inputs in self.input_chunks(recording):
                sources[span] = self.demix(inputs)
        return sources

    def frames(
        self, recording: Recording, bounds: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give an embedding's sources once a window, and their bounds, for these stretches."""
        assert self.embedding is not None
        inputs, length = self.inputs(recording), self.embedding.length
        bounds = recording.unbroken() if bounds is None else bounds
        if (longest := lengths(bounds).max()) < length:
            raise ValueError(
                f"The data are too short: the model's embedding looks at {length} samples at a "
                f"time, and the longest unbroken stretch has {longest}. Pass longer epochs or "
                "chunks, or the continuous recording."
            )
        return self.embed(inputs, bounds)

    def embed(self, inputs: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take inputs through the embedding to what `frames` gives."""
        assert self.embedding is not None
        own = self.person.embedded
        assert own is not None
        frames, bounds = self.embedding.aligned(own.aligner).frames(inputs, bounds, own.mean)
        return self.demix(frames, bounds), bounds

    def channel_data(self, recording: Recording, samples: np.ndarray) -> np.ndarray:
        """Give these sorted samples of the model's channels, less their mean."""
        names = self.match(recording)
        chunks = self.person.sensors.project(recording, names, np.eye(len(names)))
        return np.concatenate(
            [x[samples[(samples >= at.start) & (samples < at.stop)] - at.start] for at, x in chunks]
        )

    def demix(self, inputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        """Take inputs, or their frames, to sources. Without ``bounds`` they are one stretch."""
        if self.network is None:
            return inputs
        # float32 sums depend on how they are shared out, and outputs must not.
        with one_thread():
            return self.network.demix(inputs, bounds)[0] @ self.closing.T - self.offset

    def mix(self, sources: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray | None:
        """Undo `demix`, exactly or by the network's own decoder; None if it has no way back."""
        if self.network is None:
            return sources
        with one_thread():
            outputs = np.linalg.solve(self.closing, (sources + self.offset).T).T
            return self.network.mix(outputs, bounds)

    def decode(self, sources: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Give the inputs behind sources, by `mix` or else by the decoder fitted with the model."""
        self.check_way_back()
        summary = self.person.summary
        if summary is not None and summary.decoder is not None:
            return summary.decoder(sources)
        inputs = self.mix(sources, bounds)
        assert inputs is not None
        return inputs

    def usable(self, *recordings: Recording) -> list[np.ndarray]:
        """Find each recording's stretches that a fit would learn from."""
        good = [find_good(r, self.match(r), self.sfreq, keep_bursts=False) for r in recordings]
        if not any(map(len, good)):
            raise ValueError("The data are too short: no sample is left outside BAD spans.")
        return good

    def stretches(
        self,
        recordings: Sequence[Recording],
        read: Callable[[Recording], np.ndarray] | None = None,
        good: Sequence[np.ndarray] | None = None,
        same_band: bool = True,
    ) -> Stretches:
        """Lay end to end the sources, or what ``read`` gives, in the `usable` stretches."""
        for recording in recordings:
            self.match(recording, same_band)
        read, good = read or self.sources, good or self.usable(*recordings)
        parts = [read(r)[indices(b)] for r, b in zip(recordings, good, strict=True)]
        bounds = from_lengths(lengths(np.concatenate(good)))
        data = np.concatenate(parts, dtype=np.float32)
        return Stretches(data, bounds, np.zeros(len(bounds), int), self.sfreq)

    def as_learnt(self, recordings: Sequence[Recording]) -> Stretches:
        """Give the sources in the `usable` stretches as a fit sees them: once a sample or frame."""
        if self.embedding is None:
            return self.stretches(recordings)
        pairs = zip(recordings, self.usable(*recordings), strict=True)
        parts = [self.frames(recording, good) for recording, good in pairs if len(good)]
        bounds = from_lengths(np.concatenate([lengths(own) for _, own in parts]))
        data = np.concatenate([frames for frames, _ in parts], dtype=np.float32)
        rate = rate_of(self.embedding.features, self.sfreq)
        return Stretches(data, bounds, np.zeros(len(bounds), int), rate)

    def check_way_back(self) -> None:
        """Refuse what needs a way from sources back to channels, if there is none."""
        if self.embedding is not None:
            raise ValueError(
                "A model with an embedding has no way back from its components to the channels, "
                "which cleaning and this call need. Fit one without "
                "embedding for that."
            )

    def check_shapes(self) -> None:
        """Refuse parts that do not fit together, as those of a malformed file may not."""
        n, n_inputs = self.n_components, len(self.shared)
        for p in self.people:
            m = len(p.sensors.names)
            shapes = p.filters.shape, p.mixing.shape, p.patterns.shape, p.sensors.mean.shape
            if shapes != ((n_inputs, m), (m, n_inputs), (m, n), (m,)) or len(p.sensors.types) != m:
                raise ValueError("the sizes of its filters, maps and channels disagree")
            if not set(p.sensors.names) <= set(p.sensors.columns):
                raise ValueError("its lists of channels disagree")
        if self.embedding is not None:
            size = n_features(self.embedding.features, n_inputs)
            for own in (p.embedded for p in self.people):
                if own is None or {len(own.mean), len(self.embedding.weights)} != {size}:
                    raise ValueError("the sizes of its embedding disagree")
                n_inputs = self.embedding.aligned(own.aligner).weights.shape[1]
        if self.demix(np.zeros((1, n_inputs))).shape != (1, n):
            raise ValueError("its network does not give its components")

    def _unknown(self, subject: Any) -> ValueError:
        return ValueError(
            f"subject must be someone the group model knows ({listed(self.subjects or [])}), got "
            f"{subject!r}. For someone new, call add_subject first."
        )
