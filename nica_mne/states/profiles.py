"""The group's spectrum of each state, beside the usual spectrum of the people who visit it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nica_mne.adapters.layout import Layout
from nica_mne.states import people
from nica_mne.states.flags import artefact_flags
from nica_mne.states.runs import Run
from nica_mne.states.signatures import Signature
from nica_mne.states.spectra import Grid, weighted_mean


@dataclass(frozen=True)
class Profiles:
    """Spectra of the states, and what follows from them.

    Attributes
    ----------
    subject_spectra : ndarray, shape (n_people, n_states, n_channels, n_freqs)
    spectra, usual : ndarray, shape (n_states, n_channels, n_freqs)
        ``usual`` averages each person over time, and weights people as ``spectra`` does. So what
        tells people apart is no part of the difference between the two.
    artefacts : list of list of str
        What each state looks like.
    clean : ndarray of bool, shape (n_states,)
        The states that count in ``usual``. An artefact would make all others look quiet.
    signatures : list of Signature
    """

    subject_spectra: np.ndarray
    spectra: np.ndarray
    usual: np.ndarray
    artefacts: list[list[str]]
    clean: np.ndarray
    signatures: list[Signature]

    @classmethod
    def of(
        cls, runs: Sequence[Run], layout: Layout, grid: Grid, occupancy: np.ndarray
    ) -> "Profiles":
        """Read the recordings. ``occupancy`` has shape (n_people, n_states)."""
        wide, n = people.with_eog_and_ecg(layout, runs), len(layout.names)
        own = people.spectra(runs, wide.names, occupancy.shape[1], grid)
        gains = _gains(own, occupancy)

        def over_people(values: Iterable[np.ndarray]) -> np.ndarray:
            levelled = (x * gain[:, None] for x, gain in zip(values, gains, strict=True))
            return weighted_mean(levelled, occupancy)

        spectra, typical = over_people(own), over_people(map(_median_state, own, occupancy))
        artefacts = artefact_flags(spectra, typical, grid.freqs if grid.sfreq else None, wide)
        clean = np.array([not found for found in artefacts])
        shares = np.where((occupancy @ clean)[:, None] > 0, occupancy * clean, occupancy)
        usual = over_people(map(people.average_state, own, shares))
        spectra, usual = spectra[:, :n], usual[:, :n]
        counts = np.sum([_count_windows(run, grid, len(spectra)) for run in runs], axis=0)
        signatures = list(map(Signature.of, spectra, usual, counts))
        return cls(own[:, :, :n], spectra, usual, artefacts, clean, signatures)

    def ratio(self, band: slice) -> np.ndarray:
        """Give the power in a band over the usual power, shape (n_states, n_channels)."""
        usual = self.usual[..., band].sum(axis=2)
        return self.spectra[..., band].sum(axis=2) / np.where(usual > 0, usual, np.nan)


def _count_windows(run: Run, grid: Grid, n_states: int) -> list[int]:
    """Give about how many spectral windows hold some of each state."""
    edges = np.arange(0, len(run.sequence), grid.length)
    return [np.logical_or.reduceat(run.sequence == k, edges).sum() for k in range(n_states)]


def _gains(spectra: np.ndarray, occupancy: np.ndarray) -> np.ndarray:
    """Give the factors, (n_people, n_channels), that bring everyone to the group's level.

    Without them a state would look strong just because people with large signals favour it.
    """
    logs = np.ma.log(np.ma.masked_invalid(spectra.sum(axis=3, dtype=float)))
    levels = np.ma.average(logs, 1, np.broadcast_to(occupancy[..., None], logs.shape))
    return np.ma.exp(levels.mean(axis=0) - levels).filled(np.nan)


def _median_state(spectra: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give one person's median spectrum over time, which an artefact does not move."""
    order = np.argsort(spectra, axis=0)
    middle = (shares[order].cumsum(axis=0) >= shares.sum() / 2).argmax(axis=0, keepdims=True)
    return np.take_along_axis(spectra, np.take_along_axis(order, middle, 0), 0)[0]
