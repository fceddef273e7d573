"""What the estimators with an auxiliary variable share: reading it, and guarding against leaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from nica_mne.adapters.auxiliary import encode, for_each, is_time, read_aux
from nica_mne.adapters.recordings import Recording, as_recordings
from nica_mne.core.landmarks import as_marks, landmark_places, reveals_labels
from nica_mne.core.models.auxiliary import Conditioned, Timed
from nica_mne.core.models.segments import SegmentScales, plan_segments
from nica_mne.core.stretches import Stretches, indices
from nica_mne.core.threads import one_thread
from nica_mne.estimators.arguments import check_positive
from nica_mne.estimators.nonlinear import NonlinearICA


@dataclass(kw_only=True, repr=False, eq=False)
class ConditionalICA(NonlinearICA):
    """The base of the estimators whose ``fit`` takes ``aux``.

    Parameters
    ----------
    segment_length : float | None
        Where time is the auxiliary variable; as in `TCL`.

    Attributes
    ----------
    aux_kind_ : "time" | "discrete" | "continuous"
    n_cells_ : int
        The number of segments or classes, or of the parts into which continuous values were cut.
    segment_length_ : float | None
    """

    segment_length: float | None = None

    _aux = None

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        aux: Any = None,
        subjects: Any = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Learn the sources of ``X`` from their dependence on ``aux``. ``y`` is ignored.

        Parameters
        ----------
        X, subjects, checkpoint
            As for every estimator.
        aux : None | str | list of str | Annotations | array | list
            None or "time" takes segments of time. "annotations" takes those that cover each
            sample, and "events" each epoch's event. Other names are metadata columns or channels.
            An array has shape (times,) or (times, values) or, for epochs, (epochs,),
            (epochs, values), (epochs, times) or (epochs, values, times). Several recordings
            take a list of arrays.
        """
        return self._fit_copy(X, subjects, checkpoint, _aux=aux)

    def score(self, X: Any, y: Any = None, *, aux: Any = None, subject: Any = None) -> float:
        """Measure how well the sources of ``X`` tell its ``aux``, in nats a held-out sample."""
        if is_time(aux):
            return super().score(X, subject=subject)
        recordings = as_recordings(X)
        good = self._usable(recordings, subject)
        parts = zip(for_each(aux, recordings), recordings, map(indices, good), strict=True)
        values = encode([read_aux(*part, self._channels) for part in parts])
        with one_thread():
            model = Conditioned(self._take(self._sources, recordings, good, subject), values)
            return float(model.gains(model.stretches.data).mean())

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return plan_segments(stretches, self.segment_length_, 1, fixed=True)[0]

    def check_labels(self, parts: Sequence[tuple[Recording, Any]], labels: np.ndarray) -> None:
        """Refuse to decode labels that ``aux`` gave away for these very trials."""
        found, first = [], 0
        for recording, subject in parts:
            person = self._person(subject)
            number = [other is person for other in self._people].index(True)
            if number < len(self._marks):
                if person.sensors.conditions is not None and recording.info is not None:
                    reason = "Else it could not tell whether it was given these trials' labels."
                    person.sensors.conditions.check_band(recording.info, "the model had", reason)
                samples, marks = self._find_landmarks(recording, person)
                trials = first + samples // recording.epoch_length
                found.append((trials, self._marks[number][marks]))
            first += recording.n_epochs or 0
        if not found:
            return
        trials, marks = (np.concatenate(part) for part in zip(*found, strict=True))
        if reveals_labels(trials, marks, labels):
            raise ValueError(
                f"The {type(self).__name__} was fitted on these trials with an aux that gives "
                "their labels away, so the score would be inflated. Fit it on other trials, or "
                "with another aux."
            )

    def check_params(self) -> None:
        super().check_params()
        if self.segment_length is not None:
            check_positive("segment_length", self.segment_length)
            if not is_time(self._aux):
                raise ValueError("segment_length is for time as aux: leave out one of the two.")

    def _plan(self, stretches: Stretches, most: int) -> tuple[SegmentScales, int]:
        model: SegmentScales
        self._marks: list[np.ndarray] = []
        self.segment_length_: float | None = None
        if is_time(self._aux):
            fixed = self.n_components is not None
            model, most = plan_segments(stretches, self.segment_length, most, fixed, Timed)
            self.aux_kind_, self.segment_length_ = "time", model.length / (stretches.sfreq or 1)
        else:
            values = encode(self._read_aux())
            model = Conditioned(stretches, values)
            self.aux_kind_ = "discrete" if values.ndim == 1 else "continuous"
            for person in range(stretches.people[-1] + 1):
                bounds = stretches.bounds[stretches.people == person]
                self._marks.append(as_marks(values[landmark_places(bounds)]))
        self.n_cells_ = len(model.segments)
        return model, most

    def _read_aux(self) -> list[pd.DataFrame]:
        recordings = self._recordings
        own = dict(zip(map(id, recordings), for_each(self._aux, recordings), strict=True))
        return [
            read_aux(own[id(recording)], recording, indices(bounds), self._channels)
            for found in self._group.surveys
            for recording, bounds in zip(found.recordings, found.good, strict=True)
        ]
