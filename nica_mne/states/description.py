"""What `describe_states` gives."""

from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.channels import listed
from nica_mne.adapters.layout import Layout
from nica_mne.core.arguments import check_count, generator
from nica_mne.states import events as event_related
from nica_mne.states import flags, people, visits
from nica_mne.states.comparisons import compare_states
from nica_mne.states.runs import Run
from nica_mne.states.signatures import Signature
from nica_mne.states.spectra import Grid, group_spectra


class States:
    """The states of some recordings, as `describe_states` gives them.

    Times are in seconds and frequencies in Hz. Without a sampling rate they are in samples and in
    cycles a sample.

    Attributes
    ----------
    table : DataFrame
        One row for each recording and state. Its columns are "subject", "recording", "state" and:

        - "occupancy": the state's share of the usable time.
        - "lifetime": the mean length of a visit. A gap ends a visit. NaN without a visit.
        - "interval": the mean time from the end of a visit to the start of the next, where no gap
          lies between them. NaN without such a pair.
        - "switching_rate": the switches into the state in a second.
        - "corrected_lifetime": the time in the state divided by the mean of the numbers of
          switches into it and out of it. Gaps do not shorten it. NaN without a switch.
        - "n_visits": the number of visits.
        - "duration": the recording's usable time.
    subject_table : DataFrame
        The same for each person and state, with the person's recordings pooled.
    summary : DataFrame
        One row for each state: the mean of each statistic over people; "peak_frequency", at which
        the state adds most to the average spectrum (NaN if it adds nothing); and "flags", the
        reasons to doubt it ("" if there are none).
    spectra : ndarray, shape (n_states, n_channels, n_freqs)
        The power spectral density while each state is on, in the channel's unit squared per Hz.
        People are brought to one level, and weighted by their occupancy of the state.
    subject_spectra : ndarray of float32, shape (n_subjects, n_states, n_channels, n_freqs)
        Each person's own. NaN for their bad channels and for states that they never visit.
    freqs : ndarray, shape (n_freqs,)
        The frequencies of the spectra.
    ch_names : list of str
        The model's channels that are good in anyone.
    subjects : list
        The people, in order of first appearance.
    sequences : list of ndarray
        Each recording's states, shape (n_times,) or (n_epochs, n_times), with -1 in the gaps.
    n_states : int
        The number of states.
    sfreq : float | None
        The sampling rate, in Hz.
    """

    def __init__(
        self, runs: list[Run], names: list[Any], n_states: int, grid: Grid, layout: Layout
    ) -> None:
        self._runs, self._grid, self._layout = runs, grid, layout
        self.n_states, self.sfreq, self.freqs = n_states, grid.sfreq, grid.freqs
        self.ch_names, self.subjects = layout.names, list(dict.fromkeys(r.subject for r in runs))
        self.sequences = [
            run.sequence.reshape(n, -1) if (n := run.recording.n_epochs) else run.sequence
            for run in runs
        ]
        counts = (
            visits.count_visits(run.sequence, run.good, n_states).assign(
                subject=run.subject, recording=name
            )
            for run, name in zip(runs, names, strict=True)
        )
        self._counts = pd.concat(counts, ignore_index=True)
        self.table = visits.tabulate(self._counts, ["subject", "recording"], self.sfreq)
        self.subject_table = visits.tabulate(self._counts, ["subject"], self.sfreq)
        self.summary = self.subject_table.groupby("state")[list(visits.MEASURES)].mean()
        self._occupancy = self.subject_table["occupancy"].fillna(0).to_numpy().reshape(-1, n_states)

        wide, n = people.with_eog_and_ecg(layout, runs), len(layout.names)
        own = people.spectra(runs, wide.names, n_states, grid)
        spectra, shares = group_spectra(own, self._occupancy), self._occupancy.mean(axis=0)
        self.subject_spectra, self.spectra = own[:, :, :n], spectra[:, :n]
        artefacts = flags.artefact_flags(spectra, shares, self.freqs if self.sfreq else None, wide)
        # One artefact in the average would make every other state look quiet.
        clean = shares * [not found for found in artefacts]
        self._usual = people.average_state(self.spectra, clean if clean.any() else shares)
        self._signatures = [Signature.of(spectrum, self._usual) for spectrum in self.spectra]
        peaks = [np.nan if s.peak is None else self.freqs[s.peak] for s in self._signatures]
        both = zip(flags.rarity_flags(self.table, n_states), artefacts, strict=True)
        self.summary["peak_frequency"] = peaks
        self.summary["flags"] = [", ".join(a + b) for a, b in both]

    def __repr__(self) -> str:
        return (
            f"{self.n_states} states in {len(self._runs)} recording(s) of {len(self.subjects)} "
            f"subject(s)\n{self.summary.to_string(float_format='{:.3g}'.format)}"
        )

    def power(
        self, fmin: float | None = None, fmax: float | None = None, *, relative: bool = False
    ) -> pd.DataFrame:
        """Give each state's map of power in a band.

        Parameters
        ----------
        fmin, fmax : float | None
            The band's edges, in Hz. None is the edge of `freqs`.
        relative : bool
            If True, give the change from the average over time, where 0.5 is 50% more power.
            States that are flagged as artefacts are left out of that average.

        Returns
        -------
        power : DataFrame, shape (n_states, n_channels)
            In the channel's unit squared, unless ``relative``.
        """
        band = self._grid.band(fmin, fmax)
        power = self._change(band) if relative else self.spectra[..., band].sum(2) * self._grid.step
        return pd.DataFrame(power, self.summary.index, self.ch_names)

    def coherence(
        self,
        fmin: float | None = None,
        fmax: float | None = None,
        *,
        picks: Any = None,
        subject: Any = None,
        imaginary: bool = False,
    ) -> np.ndarray:
        """Give each state's coherence between channels or parcels. It reads the recordings again.

        This is the squared coherence at each frequency, averaged over the band and over people.
        Its bias is removed, so that a rare state does not look more coherent than a common one.
        Unrelated signals therefore scatter around 0, also below it.

        Parameters
        ----------
        fmin, fmax : float | None
            The band's edges, in Hz. None is the edge of `freqs`.
        picks : str | list of str | None
            A channel type, or names among `ch_names` in the order wanted. None takes all.
        subject : str | int | None
            One person. None weights everyone by their occupancy of the state.
        imaginary : bool
            If True, use the imaginary part alone, which one source seen in two channels lacks.

        Returns
        -------
        coherence : ndarray, shape (n_states, n_picks, n_picks)
            NaN where nobody has both channels and visits the state in two windows or more.
        """
        runs, weights = self._runs, self._occupancy
        if subject is not None:
            if subject not in self.subjects:
                raise ValueError(f"subject must be among {listed(self.subjects)}, got {subject!r}.")
            runs = [run for run in runs if run.subject == subject]
            weights = weights[[self.subjects.index(subject)]]
        names = [self.ch_names[row] for row in self._rows(picks)]
        return people.coherence(runs, names, weights, self._grid.within(fmin, fmax), imaginary)

    def around_events(
        self,
        events: Any = None,
        event_id: Any = None,
        tmin: float | None = None,
        tmax: float | None = None,
    ) -> pd.DataFrame:
        """Give the share of trials that are in each state, at each time around events.

        A trial is dropped if its window meets a gap or an edge.

        Parameters
        ----------
        events : ndarray, shape (n_events, 3) | list of ndarray | None
            MNE's events, an array for each recording. None takes the events of Epochs, and the
            annotations of a Raw or, without any, its triggers.
        event_id : dict | list of str | None
            The events to use: their names, or a dict from name to code. None takes all.
        tmin, tmax : float | None
            The window, in seconds from the event. None is the edge of the epochs, or -1 and 3 s.

        Returns
        -------
        table : DataFrame
            With the columns "subject", "event", "state", "time", "occupancy" and "n_trials".
        """
        return event_related.around_events(
            self._runs, self.n_states, self.sfreq, events, event_id, (tmin, tmax)
        )

    def test(
        self,
        groups: Any = None,
        *,
        covariate: Any = None,
        conditions: Any = None,
        measure: str | list[str] = "occupancy",
        n_permutations: int = 9999,
        random_state: Any = 0,
    ) -> pd.DataFrame:
        """Test by permutation whether states differ between people or conditions.

        Each person counts once, with their recordings pooled. Tests are two-sided. Give one of
        ``groups``, ``covariate`` and ``conditions``. Whoever has None, NaN or "n/a" is left out.

        Parameters
        ----------
        groups : dict | Series | list | None
            Each person's group: by subject, or as a list in the order of `subjects` or of the
            recordings. Two groups are compared by Welch's t, and more by F.
        covariate : dict | Series | list | None
            A number for each person, such as age, given in the same way. It is tested by Pearson's
            correlation.
        conditions : list | dict | None
            One of two labels for each recording. They are compared within people, by the paired t.
        measure : str | list of str
            "occupancy", "lifetime", "interval", "switching_rate" or "corrected_lifetime".
        n_permutations : int
            The number of random arrangements. If there are no more than this, all are used.
        random_state : int | Generator | None
            The seed of the permutations.

        Returns
        -------
        tests : DataFrame
            One row for each "measure" and "state". It has the mean of each group or condition in
            sorted order, or "r"; "t" (the first minus the second) or "F"; "n_subjects", who have a
            value; "p"; and "p_corrected", which is corrected over all rows by the maximum
            statistic. Report "p_corrected". A state with too few values gives NaN.
        """
        return compare_states(
            self._counts,
            self.sfreq,
            {"groups": groups, "covariate": covariate, "conditions": conditions},
            measure,
            n_permutations=check_count("n_permutations", n_permutations, 1),
            rng=generator(random_state),
        )

    def _change(self, band: slice) -> np.ndarray:
        usual = self._usual[:, band].sum(axis=1)
        return self.spectra[..., band].sum(axis=2) / np.where(usual > 0, usual, np.nan) - 1

    def _rows(self, picks: Any) -> np.ndarray:
        if picks is None:
            return np.arange(len(self.ch_names))
        if isinstance(picks, str) and picks in self._layout.kinds:
            return self._layout.rows(picks)
        names = [str(name) for name in np.atleast_1d(picks)]
        if not names or not set(names) <= set(self.ch_names):
            raise ValueError(
                f"Choose a channel type ({listed(self._layout.kinds)}) or channels among "
                f"{listed(self.ch_names)}; got {picks!r}."
            )
        return np.array([self.ch_names.index(name) for name in names])
