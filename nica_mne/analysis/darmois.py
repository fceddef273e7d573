"""A negative control: outputs that are independent, and yet are not the sources."""

from typing import Any

import numpy as np

from nica_mne.adapters.export import to_array
from nica_mne.adapters.lists import join_outputs
from nica_mne.adapters.recordings import as_recordings, is_several
from nica_mne.adapters.reduce import reduce, survey
from nica_mne.core.arguments import generator
from nica_mne.core.stretches import spread
from nica_mne.core.structure.darmois import conditional_cdfs, fit_density
from nica_mne.core.threads import one_thread
from nica_mne.docstrings import fill_doc

MOST_CHANNELS = 64
_MOST_SAMPLES, _CHUNK = 30_000, 4096


@fill_doc
def darmois(X: Any, *, picks: Any = None, random_state: Any = None) -> Any:
    """Replace each channel by its distribution function, given the channels before it.

    The outputs are uniform and independent whatever the mixing was (Hyvärinen & Pajunen 1999,
    "Nonlinear independent component analysis: existence and uniqueness results"), while the first
    is just a rising function of the first channel. So independence alone identifies nothing. The
    distribution is a fitted mixture of Gaussians, and the outputs are as independent as that is
    right: very nearly, for a few channels.

    Parameters
    ----------
    X : Raw | Epochs | ndarray | list
        As for ``fit``. BAD spans are not learnt from.
    picks : str | list | slice | None
        As for an estimator; at most 64 channels, of full rank.
    %(random_state)s

    Returns
    -------
    outputs : ndarray
        Laid out as ``transform`` gives sources, with one for each channel.
    """
    recordings, rng = as_recordings(X), generator(random_state)
    found = survey(recordings, picks, linear=False)
    sensors, n = found.sensors, len(found.sensors.names)
    if n > MOST_CHANNELS or len(found.axes) < n:
        raise ValueError(
            f"darmois takes at most {MOST_CHANNELS} channels, none a combination of others; got "
            f"{n} of rank {len(found.axes)}. Choose fewer with picks."
        )
    filters = np.diag(1 / np.sqrt(found.covariance.diagonal()))
    with one_thread():
        known = spread(reduce([(found, filters)], None).data, _MOST_SAMPLES)
        density, arrays = fit_density(known.astype(np.float64), rng), []
        for recording in recordings:
            outputs = [
                conditional_cdfs(density, x[start : start + _CHUNK])
                for _, x in sensors.project(recording, sensors.names, filters)
                for start in range(0, len(x), _CHUNK)
            ]
            arrays.append(to_array(recording, np.concatenate(outputs)))
    return join_outputs(arrays, is_several(X))
