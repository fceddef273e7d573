"""A fitted model: recordings in, sources out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.channels import listed
from nica_mne.adapters.export import source_names, to_array, to_mne
from nica_mne.adapters.recordings import Recording, as_recordings, is_several
from nica_mne.adapters.reduce import find_good
from nica_mne.core.landmarks import find_landmarks
from nica_mne.core.models.base import SourceModel
from nica_mne.core.networks.demixers import Network
from nica_mne.core.stretches import Stretches, from_lengths, indices, lengths
from nica_mne.core.threads import one_thread
from nica_mne.estimators import model_file
from nica_mne.estimators.person import Person


@dataclass(kw_only=True, repr=False, eq=False)
class Transformer(TransformerMixin, BaseEstimator):
    """The arguments and attributes that all estimators share, and the way to the sources.

    Parameters
    ----------
    n_components : int | None
        The number of sources, at most the rank. None takes the rank up to 32, and beyond that
        one for every 4 s of data, up to 64.
    picks : str | list | slice | None
        Channel types, names or numbers. None takes the brain channels. Bad channels are always
        left out.
    sfreq : float | None
        The sampling rate of arrays. Without it, their durations are counted in samples.
    max_samples : int | None
        The most samples to learn from; beyond it, blocks are taken evenly from everyone. None is
        the greatest of 2**19 samples, 2**28 whitened values and a minute a person.
    random_state : int | numpy.random.Generator | None
    n_jobs : int | None
        How many recordings on disk, restarts and surrogates are worked on at once.
        The result does not depend on it.
    verbose : bool | str | int | None
        MNE's log level during a fit. The progress bar shows at "info" and below.

    Attributes
    ----------
    n_components_, rank_, n_samples_ : int
        The last is the number of samples that were learnt from.
    ch_names_ : list of str
        The channels used; for arrays, their column numbers.
    subjects_ : list | None
        The people of a group model.
    patterns_ : ndarray, shape (n_channels, n_components)
        The covariance of each channel with each source; in a group, its mean over people.
    filters_ : ndarray, shape (n_components, n_channels)
        The unmixing matrix, where the model is linear and of one person.
    preparation_ : dict | None
        How the command line filtered, resampled and referenced the recordings.
    interrupted_ : bool
        Whether Ctrl-C ended the training early.
    """

    n_components: int | None = None
    picks: Any = None
    sfreq: float | None = None
    max_samples: int | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | str | int | None = None

    if TYPE_CHECKING:
        # The fit. The dataclass must not see these, or they would become arguments.
        subjects_: list[Any] | None = field(init=False)
        _channels: list[str] = field(init=False)
        _people: list[Person] = field(init=False)
        _shared: np.ndarray = field(init=False)
        _network: Network | None = field(init=False)
        _closing: np.ndarray = field(init=False)
        _offset: np.ndarray = field(init=False)
        n_components_: int = field(init=False)
        sfreq_: float | None = field(init=False)

    def transform(self, X: Any, *, subject: Any = None) -> Any:
        """Give the sources as an array; ``subject`` says whose data they are, in a group model.

        Its shape is (times, components) for continuous data and (epochs, components, times) for
        epochs. A list of Epochs gives their trials in one array, and a list of runs a list.
        """
        arrays = [to_array(r, self._sources(r, subject)) for r in as_recordings(X)]
        return join_outputs(arrays, is_several(X))

    def get_sources(self, inst: Any, *, subject: Any = None) -> Any:
        """Give the sources of Raw or Epochs as one of the same kind, on the same time base."""
        if is_several(inst):
            return [self.get_sources(item, subject=subject) for item in inst]
        (recording,) = as_recordings(inst)
        if recording.inst is None:
            raise TypeError("get_sources takes Raw or Epochs. For an array, use transform.")
        return to_mne(recording, self._sources(recording, subject))

    def score(self, X: Any, y: Any = None, *, subject: Any = None) -> float:
        """Measure how much of the method's structure the sources of ``X`` show.

        The demixer is frozen, a small model of that structure is fitted to one part of ``X``,
        and the result is its log-loss gain over chance on the rest, in nats a sample.
        """
        with one_thread():
            stretches = self.source_stretches(X, subject=subject)
            return float(self.source_model(stretches).gains(stretches.data).mean())

    def check_recording(self, inst: Any, *, subject: Any = None) -> None:
        """Refuse a recording that `transform` would refuse."""
        self._input_chunks(as_recordings(inst)[0], subject)

    def has_seen(self, X: Any, *, subject: Any = None) -> bool:
        """Tell whether ``X`` shares samples with what the model, or an alignment, was learnt from.

        It recognises them after epoching and baseline correction, but not after filtering.
        """
        person = self._person(subject)
        return any(len(self._find_landmarks(r, person)[0]) for r in as_recordings(X))

    def check_labels(self, parts: Sequence[tuple[Recording, Any]], labels: np.ndarray) -> None:
        """Refuse to decode labels that the fit was told, for these recordings and subjects."""

    def source_stretches(self, X: Any, *, subject: Any = None) -> Stretches:
        """Give the sources of the samples that a fit would learn from, with their breaks."""
        recordings = as_recordings(X)
        return self._take(self._sources, recordings, self._usable(recordings, subject), subject)

    def save(
        self, fname: str | PathLike[str], overwrite: bool = False, *, subject_labels: bool = True
    ) -> None:
        """Write the model to one safetensors file, for `nica_mne.read_nica`.

        Without ``subject_labels``, the file numbers a group's people from 0, in the order of
        ``subjects_``.
        """
        check_is_fitted(self)
        state = {name: vars(self)[name] for name in self._fitted_names()}
        if self.subjects_ is not None and not subject_labels:
            state["subjects_"] = list(range(len(self.subjects_)))
        model_file.write(fname, type(self).__name__, self.get_params(deep=False), state, overwrite)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the components, as `get_sources` does."""
        check_is_fitted(self)
        return np.array(source_names(self.n_components_), dtype=object)

    @property
    def ch_names_(self) -> list[str]:
        check_is_fitted(self)
        return list(self._channels)

    @property
    def n_features_in_(self) -> int:
        check_is_fitted(self)
        return len(self._people[0].sensors.columns)

    @property
    def patterns_(self) -> np.ndarray:
        check_is_fitted(self)
        return np.nanmean(
            [person.patterns_among(self._channels) for person in self._people], axis=0
        )

    @property
    def filters_(self) -> np.ndarray:
        check_is_fitted(self)
        if self._network is not None or len(self._people) > 1:
            raise AttributeError("Only a linear model of one person has one unmixing matrix.")
        return self._people[0].filters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def always_linear(self) -> bool:
        """Tell whether the arguments rule out a network, so that filters commute with the map."""
        raise NotImplementedError

    def source_model(self, stretches: Stretches) -> SourceModel:
        """Lay the fitted model's assumption over other data."""
        raise NotImplementedError

    def _usable(self, recordings: Sequence[Recording], subject: Any) -> list[np.ndarray]:
        """Find each recording's stretches that a fit would learn from."""
        person = self._person(subject)
        good = [find_good(recording, self._match(recording, person)) for recording in recordings]
        if not any(map(len, good)):
            raise ValueError("The data are too short: no sample is left outside BAD spans.")
        return good

    def _take(
        self,
        read: Callable[[Recording, Any], np.ndarray],
        recordings: Sequence[Recording],
        good: Sequence[np.ndarray],
        subject: Any,
    ) -> Stretches:
        """Lay end to end what ``read`` gives in each recording's ``good`` stretches."""
        parts = [read(r, subject)[indices(b)] for r, b in zip(recordings, good, strict=True)]
        data, bounds = (
            np.concatenate(parts, dtype=np.float32),
            from_lengths(lengths(np.concatenate(good))),
        )
        return Stretches(data, bounds, np.zeros(len(bounds), int), self.sfreq_)

    def _find_landmarks(
        self, recording: Recording, person: Person
    ) -> tuple[np.ndarray, np.ndarray]:
        chunks = person.sensors.project(
            recording, self._match(recording, person), person.filters[:2]
        )
        projected = np.concatenate([y for _, y in chunks])
        return find_landmarks(projected, recording.unbroken(), person.landmarks)

    def _rate(self, recording: Recording) -> float | None:
        if recording.info is None:
            return None if self.sfreq is None else float(self.sfreq)
        rate = float(recording.info["sfreq"])
        if self.sfreq is not None and not np.isclose(self.sfreq, rate, rtol=1e-5):
            raise ValueError(
                f"sfreq={self.sfreq:g}, but the recording's sampling rate is {rate:g} Hz. sfreq "
                "is for arrays and resamples nothing: leave it out."
            )
        return rate

    def _person(self, subject: Any) -> Person:
        check_is_fitted(self)
        if subject is None and len(self._people) == 1:
            return self._people[0]
        if self.subjects_ is None:
            raise ValueError("subject is for group models; this one was fitted without subjects.")
        if subject not in self.subjects_:
            raise ValueError(
                f"subject must be someone the group model knows ({listed(self.subjects_)}), got "
                f"{subject!r}. For someone new, call add_subject first."
            )
        return self._people[self.subjects_.index(subject)]

    def _match(self, recording: Recording, person: Person) -> list[str]:
        self._rate(recording)
        return person.sensors.match(recording, self.always_linear(), type(self).__name__)

    def _outputs(self, inputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        """Take the demixer's inputs to sources. Without ``bounds`` they are one stretch."""
        if self._network is None:
            return inputs
        # float32 sums depend on how they are shared out, and outputs must not.
        with one_thread():
            return self._network.demix(inputs, bounds)[0] @ self._closing.T - self._offset

    def _mix(self, sources: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray | None:
        """Undo `_outputs`, exactly or by the model's own decoder; None if it has no way back."""
        if self._network is None:
            return sources
        with one_thread():
            outputs = np.linalg.solve(self._closing, (sources + self._offset).T).T
            return self._network.mix(outputs, bounds)

    def _input_chunks(
        self, recording: Recording, subject: Any
    ) -> Iterator[tuple[slice, np.ndarray]]:
        person = self._person(subject)
        names = self._match(recording, person)
        person.sensors.check_alive(recording, names)
        return person.sensors.project(recording, names, person.filters)

    def _inputs(self, recording: Recording, subject: Any) -> np.ndarray:
        """Give the demixer's inputs on the recording's whole timeline, time first."""
        return np.concatenate([inputs for _, inputs in self._input_chunks(recording, subject)])

    def _sources(self, recording: Recording, subject: Any) -> np.ndarray:
        """Give the sources on the recording's whole timeline, shape (n_times, n_components)."""
        check_is_fitted(self)
        if self._network is not None and self._network.uses_time:
            return self._outputs(self._inputs(recording, subject), recording.unbroken())
        sources = np.empty((self.n_components_, recording.n_times)).T
        for span, inputs in self._input_chunks(recording, subject):
            sources[span] = self._outputs(inputs)
        return sources

    def _fitted_names(self) -> list[str]:
        return [name for name in vars(self) if model_file.is_fitted_name(name)]


def join_outputs(arrays: list[np.ndarray], several: bool, epoch_ndim: int = 3) -> Any:
    """Give one recording's output, the trials of several Epochs, or a list for several runs."""
    if not several:
        return arrays[0]
    if all(x.ndim == epoch_ndim and x.shape[1:] == arrays[0].shape[1:] for x in arrays):
        return np.concatenate(arrays)
    return arrays
