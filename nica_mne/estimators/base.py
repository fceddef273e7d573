"""The base class of every estimator."""

from dataclasses import dataclass

from nica_mne.estimators.transformer import Transformer


@dataclass(kw_only=True, repr=False, eq=False)
class BaseICA(Transformer):
    """The interface of all estimators. Their shared arguments are in `Transformer`."""
