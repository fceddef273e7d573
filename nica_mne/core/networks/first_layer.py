"""The spatial filters with which a network begins, and the same network with one silenced."""

from collections.abc import Iterator

import numpy as np

from nica_mne.core.networks.demixers import Network, Residual
from nica_mne.core.networks.flow import Flow
from nica_mne.core.networks.perceptron import Reducer


def silenced_units(network: Network | None, n_inputs: int) -> Iterator[tuple[np.ndarray, Network]]:
    """Yield each first-layer unit's filter on the inputs, and the network without that unit.

    Nothing comes of a network that does not begin with a matrix of its own.
    """
    places: list[tuple[str, tuple[int | slice, ...]]]
    if isinstance(network, Flow):
        filters = network.arrays()["layers"][0, 0, :, :-1]
        # An autoencoder's flow takes the leading inputs alone.
        filters = np.pad(filters, [(0, 0), (0, n_inputs - filters.shape[1])])
        places = [("layers", (0, 0, unit, slice(-1))) for unit in range(len(filters))]
    elif isinstance(network, Residual):
        # The stream that bypasses the blocks is fed by the entry, and the first block by "up".
        entry, up = network.arrays()["entry"][0], network.arrays()["up"][0, 0, :, :-1]
        filters = np.vstack([entry, up @ entry])
        places = [("entry", (0, unit)) for unit in range(len(entry))]
        places += [("up", (0, 0, unit, slice(-1))) for unit in range(len(up))]
    elif isinstance(network, Reducer):
        hidden, out = (network.arrays()[name][0] for name in ("reducer_in", "reducer_out"))
        path = slice(len(hidden), -1)
        filters = np.vstack([out[:, path], hidden[:, :-1]])
        places = [("reducer_out", (0, unit, path)) for unit in range(len(out))]
        places += [("reducer_in", (0, unit, slice(-1))) for unit in range(len(hidden))]
    else:
        return
    for weights, (name, index) in zip(filters, places, strict=True):
        arrays = network.arrays()
        arrays[name][index] = 0
        yield weights, type(network)(arrays)
