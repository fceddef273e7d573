"""A table with one row a component."""

from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.export import source_names
from nica_mne.components.maps import component_maps
from nica_mne.unmixing.unmixing import Unmixing


def describe(unmixing: Unmixing, inst: Any) -> pd.DataFrame:
    """Tabulate what the model holds on each component."""
    maps = component_maps(unmixing, inst)
    names = [f"variance {kind}".strip() for kind in maps.layout.kinds]
    index = pd.Index(source_names(unmixing.n_components), name="component")
    return pd.DataFrame(maps.explained, index, names).assign(
        linearity=maps.linearity, map=np.where(maps.magnitudes, "power", "pattern")
    )
