"""The methods of every estimator that hand its components to MNE."""

from copy import deepcopy
from typing import Any

import mne

from nica_mne.adapters.estimates import ESTIMATES
from nica_mne.adapters.measurement import rebuilt_info
from nica_mne.adapters.recordings import Recording
from nica_mne.components import as_mne, source_maps
from nica_mne.components.maps import info_of
from nica_mne.docstrings import fill_doc

ICA_ENDINGS = ("-ica.fif", "_ica.fif", "-ica.fif.gz", "_ica.fif.gz")


@fill_doc
def to_mne(self: Any, info: Any = None, *, subject: Any = None) -> Any:
    """Give a linear model as an ICA of MNE, with the same sources, maps and cleaning.

    The ICA may have more components than the model. Its first ``n_components_`` are the
    model's. The others hold what the model's filters cancel, and are no sources: keep them.

    Parameters
    ----------
    info : Info | Raw | Epochs | None
        The recording that the ICA is for: its sensor positions, projectors and head position.
        None takes that of the fit or, after `nica_mne.read_nica`, what ``model.info`` holds.
    %(subject)s

    Returns
    -------
    ica : mne.preprocessing.ICA
        With copies of ``exclude`` and ``labels_``.
    """
    unmixing = self.unmixing_.of(subject)
    as_mne.check_linear(unmixing)
    person = unmixing.person
    info = _measured(self, info, subject) or rebuilt_info(person.sensors, person.positions)
    if info is None:
        raise ValueError("The model was fitted on arrays: pass info, which names their channels.")
    ica = as_mne.to_ica(unmixing, info)
    ica.method, ica.fit_params = f"nica_mne.{unmixing.method}", {}
    ica.n_samples_, ica.n_iter_ = self.n_samples_, self.n_iter_
    ica.exclude, ica.labels_ = list(self.exclude), deepcopy(self.labels_)
    return ica


@fill_doc
def get_evoked_maps(self: Any, info: Any = None, *, subject: Any = None) -> mne.Evoked:
    """Give the maps of `get_components` as an Evoked, to fit dipoles or apply an inverse.

    Parameters
    ----------
    info : Info | Raw | Epochs | None
        Gives the sensors' positions, and the head position to which MEG maps are carried. None
        takes the recording of the fit. A model that was read from a file needs it.
    %(subject)s

    Returns
    -------
    maps : mne.Evoked
        Component k lies at time k, so ``maps.data`` has shape (n_channels, n_components).
    """
    unmixing = self.unmixing_.of(subject)
    if (info := _measured(self, info, subject)) is None:
        raise ValueError(
            "The model does not hold its sensors' exact positions, as it was read from a file or "
            "fitted on arrays. Pass info=raw.info."
        )
    return as_mne.to_evoked(unmixing, info)


@fill_doc
def get_source_maps(self: Any, like: Any = None, src: Any = None, *, subject: Any = None) -> Any:
    """Give the maps of a model of source estimates or parcels as a source estimate.

    Parameters
    ----------
    like : list of Label | tuple | SourceEstimate | None
        For parcels, their labels, which are matched by name; for an atlas of volumes, its file
        and the list of names. None takes the vertices of the fit's source estimates. If those
        went through `nica_mne.source_recording`, pass one of them.
    src : SourceSpaces | None
        With labels, the source space whose vertices are wanted. An atlas of volumes needs it.
    %(subject_maps)s

    Returns
    -------
    maps : SourceEstimate | VolSourceEstimate | MixedSourceEstimate
        Component k lies at time k, so ``maps.data`` has shape (n_vertices, n_components). One
        person's maps have the signs of their own data, and a group's those of its first person.
    """
    unmixing, space = self.unmixing_.of(subject), self.source_space_
    people = [self.unmixing_.people.index(person) for person in unmixing.people]
    if isinstance(like, ESTIMATES):
        first = unmixing.of(unmixing.subjects and unmixing.subjects[0])
        space = source_maps.SourceSpace.of(first, [[Recording(like)]])
        assert space is not None
        if space.maps and len(people) > 1:
            raise ValueError("Maps on so many vertices come from like's data: give its subject.")
        return space.to_estimate(unmixing, [0], like.subject)
    if like is not None:
        return source_maps.on_labels(unmixing, like, src)
    if space is None:
        raise ValueError(
            "The model was not fitted on source estimates. For parcels, pass their labels. For "
            "sensors, apply an inverse to get_evoked_maps()."
        )
    info = self._infos.get(unmixing.subjects and unmixing.subjects[0]) or {}
    return space.to_estimate(unmixing, people, (info.get("subject_info") or {}).get("his_id"))


def model_info(self: Any) -> mne.Info | None:
    """Give the info of the model's channels; in a group, that of the first person."""
    if not self.__sklearn_is_fitted__():
        return None
    person = self.unmixing_.people[0]
    if (info := _measured(self, None, self.subjects_ and self.subjects_[0])) is None:
        return rebuilt_info(person.sensors, person.positions)
    rows = mne.pick_channels(info["ch_names"], person.sensors.names)
    return mne.pick_info(info, rows, verbose="error")


def _measured(self: Any, given: Any, subject: Any) -> mne.Info | None:
    """Give the caller's info, or that of the person's recording if it is still in memory."""
    if given is None:
        own = self.unmixing_.of(subject)
        _ = own.person
        return self._infos.get(own.subjects and own.subjects[0])
    if (info := info_of(given)) is None:
        raise TypeError(f"info must be an Info, Raw or Epochs, got {type(given).__name__}.")
    return info
