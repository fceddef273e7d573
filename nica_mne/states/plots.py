"""Figures of one Markov chain or, where ``transmat`` is a stack, of one for each source."""

from typing import Any

import numpy as np

from nica_mne.adapters.export import source_names
from nica_mne.adapters.recordings import Recording
from nica_mne.components.maps import Maps
from nica_mne.components.plots import timeline
from nica_mne.core.inference.gaussian_hmm import Chain
from nica_mne.unmixing.unmixing import Unmixing
from nica_mne.viz import states as viz
from nica_mne.viz.patterns import plot_maps


def plot_states(
    unmixing: Unmixing,
    recording: Recording,
    paths: np.ndarray,
    transmat: np.ndarray,
    seconds: tuple[float | None, float | None],
    axes: Any,
    show: bool,
) -> Any:
    """Draw ``paths``, shape (n_times, n_chains), over a part of the recording."""
    shown = timeline(unmixing, recording, *seconds)
    n_states, names = transmat.shape[-1], _chain_names(transmat)
    return viz.plot_sequence(shown, paths[shown.span], n_states, names, axes, show)


def plot_transitions(transmat: np.ndarray, sfreq: float | None, axes: Any, show: bool) -> Any:
    """Draw where states lead and how long they last."""
    stack = transmat.reshape(-1, *transmat.shape[-2:])
    return viz.plot_transitions(stack, _chain_names(transmat), sfreq, axes, show)


def plot_state_maps(components: Maps, chain: Chain, axes: Any, show: bool) -> Any:
    """Draw each state's change in power or, where that is the larger, in the mean."""
    occupancy, layout = chain.initial, components.layout
    means = chain.means - occupancy @ chain.means
    powers = chain.variances - occupancy @ chain.variances
    if occupancy @ (means**2 - np.abs(powers)).sum(axis=1) > 0:
        maps, form = components.scaled @ means.T, "mean %+.2g"
    else:
        maps, form = components.scaled**2 @ powers.T, "power %+.2g"
    parts = [maps[layout.rows(kind)].T for kind in layout.kinds]
    peaks = np.transpose([[x[np.abs(x).argmax()] for x in part] for part in parts])
    titles = [f"state {i}\n{share:.0%} of the time" for i, share in enumerate(occupancy)]
    return plot_maps(maps, layout, titles, axes, show, notes=np.char.mod(form, peaks), changes=True)


def _chain_names(transmat: np.ndarray) -> list[str] | None:
    return source_names(len(transmat)) if transmat.ndim == 3 else None
