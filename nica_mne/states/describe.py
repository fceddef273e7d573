"""Read a model's states in recordings, one recording at a time."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.group import by_subject
from nica_mne.adapters.layout import Layout, flat_positions
from nica_mne.adapters.recordings import Recording, as_recordings
from nica_mne.adapters.scan import find_good
from nica_mne.core.arguments import check_count, check_positive
from nica_mne.core.stretches import indices
from nica_mne.states.description import States
from nica_mne.states.runs import Run
from nica_mne.states.spectra import Grid
from nica_mne.states.visits import GAP
from nica_mne.unmixing.unmixing import Unmixing

_WINDOW_SECONDS, _WINDOW_SAMPLES, _LEAST_WINDOW = 2.0, 128, 32


def describe_states(
    model: Any,
    X: Any,
    *,
    subjects: Any = None,
    names: Sequence[str | int] | None = None,
    component: int | None = None,
    window: float | None = None,
    fmin: float | None = None,
    fmax: float | None = None,
) -> States:
    """Measure when each state is on, and what the signals look like while it is.

    The states are those of ``model.predict``. BAD spans, constant spans and bursts of huge
    artefact are left out. No visit, interval or spectral window crosses such a gap, a join or an
    epoch's edge. Recordings on disk are read in chunks, one after another.

    Parameters
    ----------
    model : HMMNICA | DeltaSNICA
        A fitted model.
    X : Raw | Epochs | ndarray | list
        One recording or several, prepared as for the fit. An array has shape (n_times, n_channels)
        or (n_epochs, n_channels, n_times), and the rate of the fit.
    subjects : list of str | list of int | None
        The person whom each recording comes from. None means that all are of one person.
    names : list of str | list of int | None
        A different name for each recording, for the table. None numbers them from 0.
    component : int | None
        For `DeltaSNICA`, where each source has states of its own: the source to describe.
    window : float | None
        The length of the spectral windows, in seconds or, without a rate, in samples. None is 2 s
        or 128 samples. Visits may be shorter than this.
    fmin, fmax : float | None
        The band of the spectra, in Hz or, without a rate, in cycles a sample. None is the edge of
        the recordings' filter.

    Returns
    -------
    states : States
        The table of statistics and the spectra, with methods for maps, tests and figures.

    Warns
    -----
    UserWarning
        If a state lives in one recording or person, is hardly used or looks like an artefact.

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=5, random_state=0)
    >>> model = nica.HMMNICA(n_components=4, n_states=3, n_layers=1, random_state=0)
    >>> states = nica.describe_states(model.fit(study.rest), study.rest)
    >>> round(float(states.table["occupancy"].sum()), 6)
    1.0
    """
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    n_states = _count_states(model, component)
    unmixing, recordings = model.unmixing_, as_recordings(X)
    people = _people(unmixing, recordings, subjects)
    labels = list(range(len(recordings))) if names is None else np.atleast_1d(names).tolist()
    if len(labels) != len(recordings) or len(set(labels)) != len(labels):
        raise ValueError(
            f"names must hold a different name for each of the {len(recordings)} recording(s)."
        )
    # A model that was fitted without subjects treats everyone alike.
    known = [None if unmixing.subjects is None else person for person in people]
    channels = [_channels(unmixing.of(who), r) for who, r in zip(known, recordings, strict=True)]
    grid = _grid(unmixing, recordings, window, fmin, fmax)
    runs = []
    for recording, person, who, own in zip(recordings, people, known, channels, strict=True):
        path = model.predict(recording, subject=who)
        path = np.ravel(path if component is None else path[:, component])
        good = find_good(recording, list(own.values()), grid.sfreq, keep_bursts=False)
        sequence, used = np.full(len(path), GAP, np.int16), indices(good)
        sequence[used] = path[used]
        runs.append(Run(recording, person, own, sequence, good))
    if not any(len(run.good) for run in runs):
        raise ValueError("The data are too short: no sample is left outside BAD spans.")
    states = States(runs, labels, n_states, grid, _layout(unmixing, runs))
    if flagged := [f"state {k} ({flags})" for k, flags in states.summary["flags"].items() if flags]:
        warnings.warn(f"Check before interpreting: {'; '.join(flagged)}.", stacklevel=2)
    return states


def _count_states(model: Any, component: int | None) -> int:
    if not hasattr(model, "plot_states"):
        raise TypeError(
            f"describe_states needs a model with states, as HMMNICA; got {type(model).__name__}."
        )
    check_is_fitted(model)
    *chains, n_states, _ = model.transmat_.shape
    if not chains and component is not None:
        raise ValueError("All components share this model's states: leave component out.")
    if chains and (component is None or (check_count("component", component, 0) or 0) >= chains[0]):
        raise ValueError(
            f"Each source of {type(model).__name__} has states of its own. Choose one with "
            f"component, from 0 to {chains[0] - 1}."
        )
    return n_states


def _people(unmixing: Unmixing, recordings: list[Recording], subjects: Any) -> list[Any]:
    """Give each recording's subject."""
    if subjects is None and len(unmixing.people) > 1:
        raise ValueError("This is a group model: pass subjects, one label for each recording.")
    if subjects is None:
        subjects = (unmixing.subjects or [0])[0]
    if np.isscalar(subjects):
        subjects = [subjects] * len(recordings)
    owners = {id(r): who for who, own in by_subject(recordings, subjects).items() for r in own}
    return [owners[id(recording)] for recording in recordings]


def _channels(unmixing: Unmixing, recording: Recording) -> dict[str, str]:
    own = unmixing.match(recording, same_band=True)
    return dict(zip(unmixing.person.sensors.names, own, strict=True))


def _grid(
    unmixing: Unmixing,
    recordings: list[Recording],
    window: float | None,
    fmin: float | None,
    fmax: float | None,
) -> Grid:
    sfreq, *others = (unmixing.rate(recording) for recording in recordings)
    if sfreq and not np.allclose(np.array(others), sfreq):
        raise ValueError("The recordings have different sampling rates: resample them alike.")
    if window is None:
        length = max(_LEAST_WINDOW, round(_WINDOW_SECONDS * sfreq)) if sfreq else _WINDOW_SAMPLES
    else:
        length = round(check_positive("window", window) * (sfreq or 1))
        if not 8 <= length <= max(recording.epoch_length for recording in recordings):
            raise ValueError(
                f"window={window} is {length} samples. It must have at least 8, and fit inside a "
                "recording or epoch."
            )
    grid, info = Grid.of(length, sfreq), recordings[0].info
    if info is not None and fmin is None and fmax is None:
        # A band narrower than the step still holds a frequency.
        low = min(info["highpass"], grid.freqs[-1])
        return grid.within(low, max(info["lowpass"], low + grid.step))
    if info is not None:
        fmin = info["highpass"] if fmin is None else fmin
        fmax = info["lowpass"] if fmax is None else fmax
    return grid.within(fmin, fmax)


def _layout(unmixing: Unmixing, runs: list[Run]) -> Layout:
    """Place the channels that are good in anyone, by the recordings or else as at the fit."""
    types: dict[str, str] = {}
    places: dict[str, np.ndarray] = {}
    for person in unmixing.people:
        types |= dict(zip(person.sensors.names, person.sensors.types, strict=True))
        places |= dict(zip(person.sensors.names, person.positions, strict=True))
    for run in reversed(runs):
        own = flat_positions(run.recording.info, list(run.channels.values()))
        places |= {n: x for n, x in zip(run.channels, own, strict=True) if np.isfinite(x).all()}
    used = {name for run in runs for name in run.channels}
    # The first recording's order, as people who lack a channel would send it to the end.
    order = {name: i for i, name in enumerate(runs[0].recording.names)}
    names = [name for name in unmixing.channels if name in used]
    if len(unmixing.people) > 1:
        names.sort(key=lambda name: order.get(name, len(order)))
    return Layout(names, [types[name] for name in names], np.array([places[n] for n in names]))
