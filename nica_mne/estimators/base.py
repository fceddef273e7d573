"""The interface that every estimator has."""

from dataclasses import dataclass

from nica_mne.estimators.artefacts import ArtefactFinder
from nica_mne.estimators.plots import Plots


@dataclass(kw_only=True, repr=False, eq=False)
class BaseICA(ArtefactFinder, Plots):
    """The interface of all estimators: fitting, sources, maps, cleaning and plots.

    The arguments and attributes that all share are those of `Transformer`.

    Attributes
    ----------
    exclude : list of int
        The components that `apply` removes. It is saved with the model, and emptied by a fit.
    labels_ : dict
        The components that `find_bads_eog` and `find_bads_ecg` last found, by "eog" and "ecg".
    """
