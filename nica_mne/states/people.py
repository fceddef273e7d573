"""Each person's spectra and coherence on the group's channels, with NaN for those they lack."""

from collections.abc import Iterator, Sequence

import mne
import numpy as np

from nica_mne.adapters.layout import Layout
from nica_mne.states.runs import Run
from nica_mne.states.spectra import Grid, person_coherence, person_spectra, weighted_mean


def with_eog_and_ecg(layout: Layout, runs: Sequence[Run]) -> Layout:
    """Add the channels that tell of artefacts to those of the model."""
    extra = {n: kind for run in runs for n, kind in _references(run).items()}
    extra = {name: kind for name, kind in extra.items() if name not in layout.names}
    positions = np.vstack([layout.positions, np.full((len(extra), 2), np.nan)])
    return Layout([*layout.names, *extra], [*layout.types, *extra.values()], positions)


def spectra(runs: Sequence[Run], channels: list[str], n_states: int, grid: Grid) -> np.ndarray:
    """Give the spectra, shape (n_people, n_states, n_channels, n_freqs)."""
    people = list(_by_person(runs, channels))
    found = np.full((len(people), n_states, len(channels), len(grid.freqs)), np.nan, np.float32)
    for into, (own, rows, names) in zip(found, people, strict=True):
        into[:, rows] = person_spectra(own, names, n_states, grid)
    return found


def coherence(
    runs: Sequence[Run], channels: list[str], weights: np.ndarray, grid: Grid, imaginary: bool
) -> np.ndarray:
    """Average the coherence over people by ``weights``, shape (n_people, n_states)."""
    n_states = weights.shape[1]

    def of(own: list[Run], rows: np.ndarray, names: list[list[str]]) -> np.ndarray:
        found = np.full((n_states, len(channels), len(channels)), np.nan)
        if len(rows):
            found[:, rows[:, None], rows] = person_coherence(own, names, n_states, grid, imaginary)
        return found

    for run in runs:
        run.check_unchanged()
    return weighted_mean((of(*person) for person in _by_person(runs, channels)), weights)


def average_state(spectra: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Average (n_states, n_channels, .) values by each state's share of the time."""
    return weighted_mean(spectra[:, None], shares[:, None])[0]


def _by_person(
    runs: Sequence[Run], channels: list[str]
) -> Iterator[tuple[list[Run], np.ndarray, list[list[str]]]]:
    """Yield a person's runs, which channels they all have, and each run's names for those."""
    for subject in dict.fromkeys(run.subject for run in runs):
        own = [run for run in runs if run.subject == subject]
        known = [{name: name for name in _references(run)} | run.channels for run in own]
        rows = [i for i, name in enumerate(channels) if all(name in names for names in known)]
        yield own, np.array(rows, int), [[names[channels[i]] for i in rows] for names in known]


def _references(run: Run) -> dict[str, str]:
    """Give the types of a recording's good EOG and ECG channels, by name."""
    if (info := run.recording.info) is None:
        return {}
    types = info.get_channel_types()
    return {info["ch_names"][i]: types[i] for i in mne.pick_types(info, eog=True, ecg=True)}
