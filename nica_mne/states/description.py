"""What `describe_states` gives."""

from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.channels import listed
from nica_mne.adapters.layout import Layout
from nica_mne.core.arguments import check_count, generator
from nica_mne.states import events as event_related
from nica_mne.states import flags, labels, people, visits
from nica_mne.states.comparisons import compare_states
from nica_mne.states.profiles import Profiles
from nica_mne.states.runs import Run
from nica_mne.states.spectra import Grid
from nica_mne.viz import state_rows


class States:
    """The states of some recordings, as `describe_states` gives them.

    Times are in seconds and frequencies in Hz. Without a sampling rate they are in samples and in
    cycles a sample. Do not make one yourself: `describe_states` supplies the arguments.

    Parameters
    ----------
    runs : list of Run
        Each recording with its states.
    names : list
        Each recording's name.
    n_states : int
        The number of states.
    grid : Grid
        The windows and frequencies of the spectra.
    layout : Layout
        The channels and their places.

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

        self._profiles = found = Profiles.of(runs, layout, grid, self._occupancy)
        self.subject_spectra, self.spectra = found.subject_spectra, found.spectra
        peaks = [np.nan if s.peak is None else self.freqs[s.peak] for s in found.signatures]
        rare = flags.rarity_flags(self.table, n_states)
        doubts = zip(
            rare, found.artefacts, flags.pulse_flags(runs, n_states, self.sfreq), strict=True
        )
        self.summary["peak_frequency"] = peaks
        self.summary["flags"] = [", ".join(a + b + c) for a, b, c in doubts]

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
            If True, give the change from the same people's average over time, where 0.5 is 50%
            more power. States that are flagged as artefacts are left out of that average.

        Returns
        -------
        power : DataFrame, shape (n_states, n_channels)
            In the channel's unit squared, unless ``relative``.
        """
        band = self._grid.band(fmin, fmax)
        power = self.spectra[..., band].sum(axis=2) * self._grid.step
        power = self._profiles.ratio(band) - 1 if relative else power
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
        names = [self.ch_names[row] for row in self._channels(picks)]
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

    def plot(
        self,
        picks: Any = None,
        *,
        groups: Any = None,
        fmin: float | None = None,
        fmax: float | None = None,
        ch_type: str | None = None,
        show: bool = True,
    ) -> Any:
        """Draw a row for each state, with its map, its spectrum and its statistics.

        The map shows where power is above (red) or below (blue) its average over time, with the
        largest change beside it. The spectrum is that of the tenth of the channels at which the
        state differs most, with their average over time in grey. A dot is a person or, if there
        is only one, a recording.

        Parameters
        ----------
        picks : list of int | None
            The states to draw. None takes all.
        groups : dict | Series | list | None
            Each person's group, as for `test`. It colours the dots.
        fmin, fmax : float | None
            The band of the maps, in Hz. If both are None, each state has the band around its peak.
        ch_type : str | None
            The channel type of the maps. None draws each type.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
        """
        chosen = range(self.n_states) if picks is None else np.atleast_1d(picks).tolist()
        if not chosen or not set(chosen) <= set(range(self.n_states)):
            raise ValueError(f"picks must be states from 0 to {self.n_states - 1}, got {picks!r}.")
        dots = (self.subject_table if len(self.subjects) > 1 else self.table).copy()
        own = [0] * len(self.subjects)
        if groups is not None:
            own = labels.of_people("groups", groups, [run.subject for run in self._runs])
        group = dots["subject"].map(dict(zip(self.subjects, own, strict=True)))
        dots["group"] = pd.Categorical(group, labels.levels("groups", own))
        band = None if fmin is None and fmax is None else self._grid.band(fmin, fmax)
        channels = self._channels(ch_type)
        rows = [self._row(int(state), band, channels, dots) for state in chosen]
        return state_rows.plot_rows(rows, self._layout.take(channels), self.freqs, self.sfreq, show)

    def plot_events(
        self,
        events: Any = None,
        event_id: Any = None,
        tmin: float | None = None,
        tmax: float | None = None,
        *,
        show: bool = True,
    ) -> Any:
        """Draw `around_events`: the mean over people, shaded by its standard error.

        Parameters
        ----------
        events : ndarray, shape (n_events, 3) | list of ndarray | None
            MNE's events, an array for each recording. None takes the recordings' own.
        event_id : dict | list of str | None
            The events to use: their names, or a dict from name to code. None takes all.
        tmin, tmax : float | None
            The window, in seconds from the event. None is the edge of the epochs, or -1 and 3 s.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
        """
        table = self.around_events(events, event_id, tmin, tmax)
        return state_rows.plot_events(table, self.sfreq, show)

    def plot_coherence(
        self,
        fmin: float | None = None,
        fmax: float | None = None,
        *,
        picks: Any = None,
        imaginary: bool = False,
        show: bool = True,
    ) -> Any:
        """Draw how each state's `coherence` differs from the average over states.

        Parameters
        ----------
        fmin, fmax : float | None
            The band's edges, in Hz. None is the edge of `freqs`.
        picks : str | list of str | None
            A channel type, or names among `ch_names` in the order wanted. None takes all.
        imaginary : bool
            If True, use the imaginary part alone.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
        """
        values = self.coherence(fmin, fmax, picks=picks, imaginary=imaginary)
        shares = self._occupancy.mean(axis=0)
        clean = shares * self._profiles.clean
        change = values - people.average_state(values, clean if clean.any() else shares)
        low, high = self._grid.within(fmin, fmax).freqs[[0, -1]]
        title = (
            f"{'Imaginary coherence' if imaginary else 'Coherence'} at {low:.3g} to {high:.3g} "
            f"{'Hz' if self.sfreq else 'cycles a sample'}, less its average over states"
        )
        names = [self.ch_names[row] for row in self._channels(picks)]
        return state_rows.plot_coherence(change, names, title, show)

    def _row(
        self, state: int, band: slice | None, channels: np.ndarray, dots: pd.DataFrame
    ) -> state_rows.Row:
        signature, summary = self._profiles.signatures[state], self.summary.loc[state]
        band = band or signature.band
        return state_rows.Row(
            state,
            summary["flags"],
            (self.freqs[band][0], self.freqs[band][-1]),
            10 * np.ma.log10(self._profiles.ratio(band)[state, channels]).filled(np.nan),
            signature.own,
            signature.usual,
            summary["peak_frequency"],
            dots[dots["state"] == state],
        )

    def _channels(self, picks: Any) -> np.ndarray:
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
