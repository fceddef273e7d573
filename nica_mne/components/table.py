"""A table with one row a component."""

from collections.abc import Sequence

import mne
import numpy as np
import pandas as pd

from nica_mne.adapters.channels import on_channels
from nica_mne.adapters.dipoles import dipole_goodness
from nica_mne.adapters.export import source_names
from nica_mne.adapters.recordings import Recording
from nica_mne.components.bands import peak_bands
from nica_mne.components.maps import component_maps
from nica_mne.core.spectra import mean_spectrum, peak_frequency
from nica_mne.unmixing.unmixing import Unmixing


def describe(
    unmixing: Unmixing, info: mne.Info | None, recordings: Sequence[Recording]
) -> pd.DataFrame:
    """Tabulate what the model holds, the dipole fit given ``info``, and spectral peaks of data."""
    maps = component_maps(unmixing)
    names = [f"variance {kind}".strip() for kind in maps.layout.kinds]
    index = pd.Index(source_names(unmixing.n_components), name="component")
    table = pd.DataFrame(maps.explained, index, names).assign(
        linearity=maps.linearity, map=np.where(maps.magnitudes, "power", "pattern")
    )
    if info is not None:
        fields = maps.maps
        if recordings:
            fields = unmixing.person.sensors.as_recorded(recordings[0], fields)
        placed = on_channels(fields.T, maps.layout.names, info["ch_names"], np.nan)
        if np.isfinite(goodness := dipole_goodness(placed, info)).any():
            table["dipole fit"] = np.where(maps.magnitudes, np.nan, goodness)
    if recordings:
        table["peak frequency"] = _peak_frequencies(unmixing, recordings)
    return table


def _peak_frequencies(unmixing: Unmixing, recordings: Sequence[Recording]) -> np.ndarray:
    """Give the peak of each source's spectrum, in Hz if there is a rate."""
    if (peaks := peak_bands(unmixing)) is not None:
        return peaks
    sources = unmixing.stretches(recordings, same_band=False)
    frequencies, power = mean_spectrum(sources.data, sources.bounds, unmixing.rate(recordings[0]))
    # A high-pass filter makes a peak of its own edge.
    passed = frequencies >= (0 if (info := recordings[0].info) is None else info["highpass"])
    return np.array([peak_frequency(frequencies[passed], own) for own in power[passed].T])
