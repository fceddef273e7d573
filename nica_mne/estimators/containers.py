"""Sources as the DataFrame that scikit-learn's ``set_output`` and ``set_config`` ask for."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from nica_mne.adapters.export import source_names


def in_container(sources: Any, X: Any, container: str | None) -> Any:
    """Wrap the sources of continuous data. No table holds epochs, which stay an array."""
    if not isinstance(sources, np.ndarray) or sources.ndim != 2:
        return sources
    return _Known(sources).set_output(transform=container).transform(X)


class _Known(TransformerMixin, BaseEstimator):
    """A transformer whose output is known, so that scikit-learn wraps it by its own rules."""

    def __init__(self, sources: np.ndarray) -> None:
        self.sources = sources

    def transform(self, X: Any) -> np.ndarray:
        return self.sources

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(source_names(self.sources.shape[1]), dtype=object)
