"""A decomposition that MNE fitted, as an `Unmixing`."""

from typing import Any

import mne
import numpy as np

from nica_mne.adapters.conditions import Conditions, sss_of
from nica_mne.adapters.layout import flat_positions
from nica_mne.adapters.mne_ica import read_ica_parts
from nica_mne.adapters.projectors import Projectors
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.sensors import Sensors
from nica_mne.adapters.units import LAGS
from nica_mne.core.whitening import principal_axes
from nica_mne.unmixing.person import Person
from nica_mne.unmixing.seen import Unrecorded
from nica_mne.unmixing.unmixing import Unmixing


def unmixing_of(ica: Any, method: str) -> tuple[Unmixing, int]:
    """Give the `Unmixing` with a fitted ICA's sources and maps, and the rank of its data."""
    (filters, maps, mean), covariance = read_ica_parts(ica)
    info, names = ica.info.copy(), list(ica.ch_names)
    info["bads"], types = [], info.get_channel_types()
    # EEGLAB's files hold the weights alone, which tell neither the data's covariance nor its unit.
    weights_only = ica.current_fit == "eeglab"
    covariance = maps @ maps.T if weights_only else covariance
    peers = np.array(types)[:, None] == np.array(types)
    scale = np.sqrt(peers @ covariance.diagonal() / peers.sum(axis=1))
    variances, axes = principal_axes(covariance / np.outer(scale, scale))
    # The reference is read from data, and noise with the same covariance has the same one.
    noise = np.random.default_rng(0).normal(size=(len(axes), 4 * len(names) + 256))
    alike = mne.io.RawArray((axes * scale).T * np.sqrt(variances) @ noise, info, verbose="error")
    known = Projectors.of([info], names)
    sensors = Sensors(
        names,
        types,
        names,
        Conditions.of(Recording(alike), types),
        mean,
        scale,
        named=True,
        sizes=np.zeros((len(LAGS), len(names))) if weights_only else None,
        sss=sss_of(info, types),
        projectors=Projectors(known.descriptions, known.vectors, ~known.needed),
        as_stored=True,
    )
    patterns = covariance @ filters.T
    person = Person(
        sensors=sensors,
        filters=filters,
        mixing=maps,
        patterns=patterns,
        variances=np.diag(filters @ patterns).copy(),
        positions=flat_positions(info, names),
        seen=Unrecorded(filters[:1]),
    )
    return Unmixing(method, names, float(info["sfreq"]), None, [person], filters), len(axes)
