"""From recordings to the white stretches that a method learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from nica_mne.adapters.conditions import Conditions, refuse_evoked
from nica_mne.adapters.group import Group, by_subject
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.reduce import Survey, survey_people
from nica_mne.adapters.sensors import Sensors
from nica_mne.core.stretches import Stretches
from nica_mne.core.surrogates import randomise_phases
from nica_mne.embeddings.base import Embedding
from nica_mne.embeddings.fitting import Embedded, embed

_MOST_DEFAULT_COMPONENTS = 64


class Arguments(Protocol):
    """The arguments of an estimator that say how its data are read."""

    n_components: int | float | None
    picks: Any
    sfreq: float | None
    max_samples: int | None
    n_jobs: int | None

    def always_linear(self) -> bool: ...


@dataclass(frozen=True)
class TrainingData:
    """What a method is given.

    Attributes
    ----------
    stretches : Stretches
        Everyone's usable samples, as white principal components, strongest first.
    n_components : int
        As the user asked or, if not ``fixed``, the most that the method should take.
    fixed : bool
    rng : numpy.random.Generator
    group : Group
        The way from each person's channels to ``stretches``.
    recordings : list of Recording
    subjects : list | None
    aux : object
        As given to ``fit``.
    checkpoint : CheckpointFile | None
    embedded : Embedded | None
        Set by `through`, after which ``stretches`` holds the embedding's frames.
    """

    stretches: Stretches
    n_components: int
    fixed: bool
    rng: np.random.Generator
    group: Group
    recordings: Sequence[Recording]
    subjects: list[Any] | None
    aux: Any = None
    checkpoint: Any = None
    embedded: Embedded | None = None

    @classmethod
    def read(
        cls,
        recordings: Sequence[Recording],
        subjects: Any,
        arguments: Arguments,
        rng: np.random.Generator,
    ) -> "TrainingData":
        """Check, align and whiten the recordings, of one person or of ``subjects``."""
        sfreq = _rate(recordings[0], arguments.sfreq)
        if getattr(arguments, "embedding", None) and 0 < (arguments.n_components or 1) < 1:
            raise ValueError(
                "With an embedding, n_components must be a number of components or None: a share "
                "of the channels' variance does not say how many its features need."
            )
        people = {None: recordings} if subjects is None else by_subject(recordings, subjects)
        surveys = survey_alike(list(people.values()), arguments, None)
        embedding = getattr(arguments, "embedding", None)
        asked = _count(arguments.n_components, surveys)
        least, block = (asked or 0, 0) if embedding is None else (0, embedding.least_block(sfreq))
        group = Group.of(surveys, least, arguments.max_samples, sfreq, block)
        if embedding is None and asked is not None and asked > group.rank:
            raise ValueError(
                f"n_components={asked} exceeds the rank of the data, {group.rank} "
                f"({len(group.channels)} usable channels, {group.n_samples} samples). "
                "Referencing, projectors, SSS, interpolation and cleaning all lower the rank. "
                f"Use n_components={group.rank} or fewer."
            )
        return cls(
            stretches=group.read(sfreq, arguments.n_jobs),
            n_components=asked or _default_components(group),
            fixed=asked is not None,
            rng=rng,
            group=group,
            recordings=recordings,
            subjects=None if subjects is None else list(people),
        )

    def through(self, embedding: Embedding | None, usual: int | None = None) -> "TrainingData":
        """Give the data as an embedding shows them, if there is one.

        Unless ``fixed``, the number of components becomes ``usual``, or else the embedding's own.
        """
        if embedding is None:
            return self
        asked = self.n_components * self.fixed
        plan = embedding.plan(self.stretches, self.colouring, self.passed)
        embedded, frames = embed(plan, self.stretches, asked)
        if asked > (n_dims := frames.data.shape[1]):
            raise ValueError(
                f"n_components={asked} exceeds the {n_dims} dimensions that {embedding!r} finds "
                f"in these data. Use n_components={n_dims} or fewer."
            )
        n_components = asked or min(usual or embedding.usual_components, n_dims)
        return replace(self, stretches=frames, n_components=n_components, embedded=embedded)

    def null_frames(self, embedded: Embedded, n_dims: int) -> np.ndarray:
        """Fit the same embedding to these white data with their phases randomised; give frames."""
        signals = self.stretches.data @ embedded.plan.signals.T.astype(np.float32)
        null = self.stretches.with_data(randomise_phases(signals, self.rng))
        plan = replace(embedded.plan, signals=np.eye(signals.shape[1]))
        return embed(plan, null, n_dims)[1].data[:, :n_dims]

    @property
    def colouring(self) -> np.ndarray:
        """From the white data to a typical person's scaled channels, up to a factor."""
        return self.group.colouring @ self.group.whitener.T

    @property
    def passed(self) -> tuple[float, float]:
        """The band that the recordings' filters are known to pass, in cycles a sample."""
        if (then := self.conditions) is None:
            return 0.0, 0.5
        return then.highpass / then.sfreq, then.lowpass / then.sfreq

    @property
    def settled(self) -> Embedding | None:
        """The embedding that the data went `through`, with its defaults filled in."""
        return None if self.embedded is None else self.embedded.plan.settled

    @property
    def conditions(self) -> Conditions | None:
        """How the recordings were prepared; None for arrays."""
        return self.group.surveys[0].sensors.conditions


def survey_alike(
    people: Sequence[Sequence[Recording]], arguments: Arguments, like: Sensors | None
) -> list[Survey]:
    """Survey people, who must all be prepared as ``like``, or else the first of them, was."""
    linear, picks, n_jobs = arguments.always_linear(), arguments.picks, arguments.n_jobs
    for recording in (recording for own in people for recording in own):
        _rate(recording, arguments.sfreq)
        if not linear:
            refuse_evoked(recording)
    first = [] if like else survey_people(people[:1], picks, linear, n_jobs, arguments.sfreq)
    like, others = like or first[0].sensors, people[len(first) :]
    for recording in (recording for own in others for recording in own):
        if like.conditions is not None and recording.info is not None:
            like.conditions.check(recording, like.types, linear, "the group has")
    return first + survey_people(others, picks, linear, n_jobs, arguments.sfreq)


def _count(n_components: float | None, surveys: Sequence[Survey]) -> int | None:
    """Turn a share of the variance into a number of components; in a group, a typical person's."""
    if n_components is None or n_components >= 1:
        return None if n_components is None else int(n_components)
    shares = [np.cumsum(found.variances) / found.variances.sum() for found in surveys]
    return int(np.median([(own[:-1] <= n_components).sum() + 1 for own in shares]))


def _default_components(group: Group) -> int:
    """Take the rank up to a limit: asking for more components gives more good ones."""
    return min(len(group.whitener), _MOST_DEFAULT_COMPONENTS)


def _rate(recording: Recording, sfreq: float | None) -> float | None:
    """Give a recording's sampling rate, where ``sfreq`` is the one stated for arrays."""
    if recording.info is None:
        return None if sfreq is None else float(sfreq)
    rate = float(recording.info["sfreq"])
    if sfreq is not None and not np.isclose(sfreq, rate, rtol=1e-5):
        raise ValueError(
            f"sfreq={sfreq:g}, but the recording's sampling rate is {rate:g} Hz. sfreq "
            "is for arrays and resamples nothing: leave it out."
        )
    return rate
