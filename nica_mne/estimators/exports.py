"""The methods of every estimator that hand its components to MNE."""

from copy import deepcopy
from typing import Any

import mne

from nica_mne.adapters.measurement import rebuilt_info
from nica_mne.components import as_mne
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
