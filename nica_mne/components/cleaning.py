"""From sources back to channels, and the removal of components."""

import warnings
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.channels import channel_types, listed
from nica_mne.adapters.export import to_array
from nica_mne.adapters.lists import one_recording
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.subtract import subtract
from nica_mne.components.maps import component_maps
from nica_mne.components.selection import sample_span
from nica_mne.core.network_summary import take_windows
from nica_mne.unmixing.person import Person, regression
from nica_mne.unmixing.unmixing import Unmixing

_POOR = 0.5


def remove(
    unmixing: Unmixing, inst: Any, components: list[int], start: float | None, stop: float | None
) -> Any:
    """Subtract what the components explain from an MNE object, or from a copy of an array."""
    unmixing.check_way_back()
    recording = one_recording(inst)
    names = unmixing.match(recording)
    span = sample_span(recording, unmixing.rate(recording), start, stop)
    if not components:
        return np.array(inst) if recording.inst is None else inst
    signals, loadings = explained_by(unmixing, recording, components)
    signals[: span.start] = signals[span.stop :] = 0
    _report_removal(components, recording, unmixing.person, names)
    loadings = unmixing.person.sensors.as_recorded(recording, loadings)
    return subtract(inst, recording, names, signals, loadings, unmixing.person.sensors.as_stored)


def explained_by(
    unmixing: Unmixing, recording: Recording, components: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Give what components add to the channels, as signals (time first) and their loadings."""
    unmixing.check_way_back()
    person = unmixing.person
    if unmixing.network is None:
        signals = unmixing.sources(recording)[:, components]
        if unmixing.correlated:
            return signals, regression(person.filters[components], person.patterns[:, components])
        return signals, person.mixing[:, components]
    inputs, bounds = unmixing.inputs(recording), recording.unbroken()
    with np.errstate(invalid="ignore", over="ignore"):
        sources = unmixing.demix(inputs, bounds)
        # Both sides pass through the decoder, so that its error does not enter the data.
        signals = unmixing.decode(sources, bounds).astype(float)
        if unmixing.correlated and person.summary and person.summary.covariance is not None:
            # The other components carry some of these ones' signal, which must go too.
            shared = person.summary.covariance[components]
            sources -= sources[:, components] @ np.linalg.pinv(shared[:, components]) @ shared
        sources[:, components] = 0
        signals -= unmixing.decode(sources, bounds)
    lost = ~np.isfinite(signals).all(axis=1)
    if (lost & recording.annotated[0]).any():
        raise ValueError(
            "The data lie too far outside those of the fit for the network to be inverted. "
            "Mark large artefacts as BAD, or clean with a linear model (n_layers=1)."
        )
    # Inputs are all zero where a BAD span is not finite, and say nothing there.
    signals[lost | ~(recording.annotated[0] | inputs.any(axis=1))] = 0
    return signals, person.mixing


def to_channels(unmixing: Unmixing, recording: Recording) -> np.ndarray:
    """Take a recording of sources back to an array of the model's channels."""
    person, rows = unmixing.person, np.arange(unmixing.n_components)
    if len(recording.names) != len(rows):
        raise ValueError(
            f"X holds {len(recording.names)} sources, but the model has {len(rows)}: "
            "pass (times, components) or (epochs, components, times)."
        )
    sources = recording.read(rows, 0, recording.n_times)
    recording.check_finite(sources, rows, 0, np.ones(recording.n_times, bool))
    inputs = unmixing.decode(sources.T, recording.unbroken())
    return to_array(recording, inputs @ person.mixing.T + person.sensors.mean)


def explained_variance(
    unmixing: Unmixing, recording: Recording, components: list[int], ch_type: Any
) -> dict[str, float]:
    """Give the share of each channel type's variance that removing the components takes away."""
    maps, scale = component_maps(unmixing), unmixing.person.sensors.scale
    kinds = maps.layout.kinds if ch_type is None else np.atleast_1d(ch_type).tolist()
    rows = {maps.of_type(kind).layout.kinds[0]: maps.layout.rows(kind) for kind in kinds}
    samples = take_windows(unmixing.usable(recording)[0])[0]
    signals, loadings = explained_by(unmixing, recording, components)
    before = unmixing.channel_data(recording, samples)
    whole, left = (
        (x / scale).var(axis=0) for x in (before, before - signals[samples] @ loadings.T)
    )
    return {kind: float(1 - left[own].sum() / whole[own].sum()) for kind, own in rows.items()}


def _report_removal(
    removed: list[int], recording: Recording, person: Person, names: list[str]
) -> None:
    summary = person.summary
    if folded := [k for k in removed if person.magnitudes[k]]:
        warnings.warn(
            f"Components {folded} follow the magnitude of a signal and have lost its sign, so "
            "removing them leaves most of that signal in. Fit with refine=True or n_layers=1.",
            stacklevel=4,
        )
    elif summary and summary.decoder and summary.error > _POOR:
        warnings.warn(
            f"This network has no inverse, and its decoder misses {summary.error:.0%} "
            "of its inputs. Check the result with plot_overlay, or fit with refine=True.",
            stacklevel=4,
        )
    mne.utils.logger.info(f"Removing components {removed} from {len(names)} channels.")
    if summary and summary.error > 1e-4:
        mne.utils.logger.info(f"The decoder misses {summary.error:.1%} of the network's inputs.")
    if recording.info is not None:
        kinds, used = set(channel_types(recording, names)), set(names)
        types = zip(recording.names, recording.info.get_channel_types(), strict=True)
        if others := [name for name, kind in types if kind in kinds and name not in used]:
            mne.utils.logger.info(f"Not in the model, and so not cleaned: {listed(others)}")
