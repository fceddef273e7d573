"""The steps of every fit: survey, whiten, let the method demix, and arrange the components."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Self

import mne
import numpy as np
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.conditions import refuse_evoked
from nica_mne.adapters.group import (
    Group,
    by_subject,
    check_overlap,
)
from nica_mne.adapters.recordings import Recording, as_recordings, is_several
from nica_mne.adapters.reduce import Survey, reduce, survey_people
from nica_mne.adapters.sensors import Sensors
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import Stretches
from nica_mne.core.threads import one_thread
from nica_mne.core.whitening import peak_signs
from nica_mne.estimators.arguments import check_count, check_positive, generator
from nica_mne.estimators.checkpoints import CheckpointFile
from nica_mne.estimators.person import Person
from nica_mne.estimators.transformer import Transformer

_DEFAULT_COMPONENTS, _SECONDS_PER_COMPONENT = (32, 64), 4


class Fitter(Transformer):
    """Fitting, for one person or a group. A method supplies `_demix`."""

    _checkpoint: CheckpointFile | None = None

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        subjects: Any = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Learn the sources of Raw, Epochs, an array, or a list of them. ``y`` is ignored.

        Arrays have shape (times, channels) or (epochs, channels, times). A list is several runs
        of one person or, with one of ``subjects`` for each, a group who share one demixer.

        Training keeps its progress in the file ``checkpoint``, if one is named. The same call
        then takes up where a killed one stopped, with the same result, and removes the file.
        Ctrl-C during training keeps the best model so far.
        """
        return self._fit_copy(X, subjects, checkpoint)

    def fit_transform(self, X: Any, y: Any = None, *, subjects: Any = None, **params: Any) -> Any:
        """Fit, and give the sources of the same data."""
        self.fit(X, subjects=subjects, **params)
        if subjects is None or not is_several(X):
            return self.transform(X)
        return [self.transform(x, subject=subject) for x, subject in zip(X, subjects, strict=True)]

    def add_subject(self, X: Any, subject: str | int) -> Self:
        """Align someone new to a group model, from unlabelled data. Others stay as they are."""
        check_is_fitted(self)
        if self.subjects_ is None:
            raise ValueError("add_subject needs a group model: fit with subjects=[...].")
        ((subject, _),) = by_subject([X], [subject]).items()
        if subject in self.subjects_:
            raise ValueError(f"The model already knows subject {subject!r}: use another label.")
        with mne.use_log_level(self.verbose), one_thread():
            (found,) = self._survey([as_recordings(X)], self._people[0].sensors)
            check_overlap(found, self._channels, f"Subject {subject!r}")
            inputs = self._shared @ found.axes_among(self._channels).T
            white = reduce([(found, found.whitener)], self.sfreq_)
            person = self._describe_person(found, found.whitener, white, inputs)
        self._people = [*self._people, person]
        self.subjects_ = [*self.subjects_, subject]
        return self

    def check_params(self) -> None:
        """Refuse wrong arguments before any data are read."""
        check_count("n_components", self.n_components, 1, None)
        check_count("max_samples", self.max_samples, 2, None)
        if self.n_jobs is not None and not check_count("n_jobs", self.n_jobs, -(2**16)):
            raise ValueError("n_jobs must not be 0.")
        if self.sfreq is not None:
            check_positive("sfreq", self.sfreq)

    def _demix(self, stretches: Stretches, most: int, rng: np.random.Generator) -> Demixer:
        """Fit to white data: ``n_components``, or ``most`` at the most if that is None."""
        raise NotImplementedError

    def _order(self, by_strength: np.ndarray) -> np.ndarray:
        """Give the order in which the demixer's outputs become components."""
        return by_strength

    def _finish(self, sources: np.ndarray, rng: np.random.Generator) -> None:
        """Learn what else describes the final sources of the training data."""

    def _fit_copy(self, X: Any, subjects: Any, checkpoint: Any, **extras: Any) -> Self:
        """Fit a copy and take over its fit, so that a failure leaves an earlier one whole."""
        fresh = type(self)(**self.get_params(deep=False))
        for name, value in extras.items():
            setattr(fresh, name, value)
        fresh.check_params()
        rng = generator(self.random_state)
        if checkpoint is not None:
            fresh._checkpoint = CheckpointFile(checkpoint, self.random_state, rng)
            rng = generator(fresh._checkpoint.seed)
        with mne.use_log_level(self.verbose), one_thread():
            fresh._fit(as_recordings(X), subjects, rng)
        if fresh._checkpoint is not None:
            fresh._checkpoint.close(finished=not fresh.interrupted_)
        for name in self._fitted_names():
            delattr(self, name)
        for name in fresh._fitted_names():
            setattr(self, name, getattr(fresh, name))
        return self

    def _fit(
        self, recordings: Sequence[Recording], subjects: Any, rng: np.random.Generator
    ) -> None:
        self.preparation_: dict[str, Any] | None = None
        self.interrupted_ = False
        self._recordings, self.sfreq_ = recordings, self._rate(recordings[0])
        people = {None: recordings} if subjects is None else by_subject(recordings, subjects)
        self.subjects_ = None if subjects is None else list(people)
        surveys = self._survey(list(people.values()), None)
        self._conditions = surveys[0].sensors.conditions
        self._group = group = Group.of(
            surveys, self.n_components or 0, self.max_samples, self.sfreq_
        )
        self._channels, self.rank_, self.n_samples_ = group.channels, group.rank, group.n_samples
        self._check_rank()
        stretches = group.read(self.sfreq_, self.n_jobs)
        seconds = self.n_samples_ / (self.sfreq_ or 1)
        usual = int(np.clip(seconds / _SECONDS_PER_COMPONENT, *_DEFAULT_COMPONENTS))
        most = self.n_components or min(len(group.whitener), usual)
        with group.gaps_filled(stretches, rng):
            demixer = self._demix(stretches, most, rng)
        self._finish(self._adopt(demixer, stretches), rng)

    def _adopt(self, demixer: Demixer, stretches: Stretches) -> np.ndarray:
        """Make a demixer of the white space the model's own; give the final sources."""
        group, whitener = self._group, self._group.whitener
        # Components come strongest first, positive at their strongest channel, of unit variance.
        sources = demixer(stretches.data, stretches.bounds)
        mean, scale = sources.mean(axis=0, dtype=float), sources.std(axis=0, dtype=float)
        maps = (sources.T @ stretches.data / scale[:, None]) @ whitener @ group.colouring
        order = self._order(np.argsort(-(maps**2).sum(axis=1), kind="stable"))
        arrange = np.diag(peak_signs(maps) / scale)[order]
        self.n_components_ = len(order)
        self._network = demixer.network
        inputs = np.pad(demixer.filters, [(0, 0), (0, len(whitener) - demixer.filters.shape[1])])
        if demixer.network is None:
            inputs = arrange @ inputs
        else:
            self._closing, self._offset = arrange @ demixer.closing, arrange @ mean
        self._shared = inputs @ whitener
        self._people = [
            self._describe_person(found, entry, stretches.of_person(i), inputs)
            for i, (found, entry) in enumerate(zip(group.surveys, group.entries, strict=True))
        ]
        return (sources - mean.astype(np.float32)) @ arrange.T.astype(np.float32)

    def _describe_person(
        self, found: Survey, entry: np.ndarray, reduced: Stretches, inputs: np.ndarray
    ) -> Person:
        sources = self._outputs(reduced.data @ inputs.T.astype(np.float32), reduced.bounds)
        return Person.of(found, entry, reduced, inputs, sources)

    def _survey(self, people: Sequence[Sequence[Recording]], like: Sensors | None) -> list[Survey]:
        """Survey people, who must all be prepared as ``like``, or else the first of them, was."""
        linear = self.always_linear()
        recordings = [recording for own in people for recording in own]
        for recording in recordings:
            self._rate(recording)
            if not linear:
                refuse_evoked(recording)
        first = [] if like else survey_people(people[:1], self.picks, linear, self.n_jobs)
        like, others = like or first[0].sensors, people[len(first) :]
        for recording in (recording for own in others for recording in own):
            if like.conditions is not None and recording.info is not None:
                like.conditions.check(recording, like.types, linear, "the group has")
        return first + survey_people(others, self.picks, linear, self.n_jobs)

    def _check_rank(self) -> None:
        if self.n_components is not None and self.n_components > self.rank_:
            raise ValueError(
                f"n_components={self.n_components} exceeds the rank of the data, {self.rank_} "
                f"({len(self._channels)} usable channels, {self.n_samples_} samples). "
                "Referencing, projectors, SSS, interpolation and cleaning all lower the rank. "
                f"Use n_components={self.rank_} or fewer."
            )
