"""Rest trials for recordings whose events are all stimuli."""

from collections.abc import Mapping

import mne
import numpy as np

from nica_mne.adapters.recordings import Recording
from nica_mne.core.stretches import from_mask, lengths, spread


def add_rest_events(
    raw: mne.io.BaseRaw,
    events: np.ndarray,
    event_id: Mapping[str, int],
    tmin: float,
    tmax: float,
    *,
    margin: float = 0.2,
    name: str = "rest",
) -> tuple[np.ndarray, dict[str, int]]:
    """Add events whose epochs fall in the gaps between stimuli.

    Rest trials lie between the first and the last event, as late in each gap as fits, and
    clear of BAD spans and joins. There are as many as in the largest class, if the gaps allow.

    Parameters
    ----------
    raw : Raw
        The recording that the events belong to. Only its length, rate and annotations are read.
    events : ndarray, shape (n_events, 3)
        Every event to stay clear of, also those that are not in ``event_id``.
    event_id : dict
        The code of each class of stimuli, by its name.
    tmin, tmax : float
        The window of the Epochs to be made, in seconds.
    margin : float
        Seconds left free after each stimulus's window, for its response to fade.
    name : str
        The name of the new class.

    Returns
    -------
    events : ndarray, shape (n_events + n_rest, 3)
        The old and new events in order of time, ready for `mne.Epochs`.
    event_id : dict
        The old classes and the new one, which gets an unused code.
    """
    events = np.asarray(events)
    if name in event_id:
        raise ValueError(f"event_id already has {name!r}: use those events, or another name.")
    if tmax <= tmin or margin < 0 or events.ndim != 2 or len(events) < 2:
        raise ValueError("It takes tmin < tmax, a margin of 0 or more, and at least two events.")
    sfreq, onsets = raw.info["sfreq"], events[:, 0] - raw.first_samp
    first, last, fade = (round(seconds * sfreq) for seconds in (tmin, tmax, margin))
    good, cuts = Recording(raw).annotated
    free = good.copy()
    free[: max(0, onsets.min())] = free[max(0, onsets.max()) :] = False
    for onset in onsets:
        free[max(0, onset + min(first, 0)) : max(0, onset + max(last, 0) + fade + 1)] = False
    gaps, size = from_mask(free, cuts), last - first + 1
    starts = np.array([t for start, stop in gaps for t in range(stop - size, start - 1, -size)])
    if not len(starts):
        raise ValueError(
            f"No gap between stimuli holds a rest trial of {size / sfreq:.3g} s: the longest is "
            f"{lengths(gaps).max(initial=0) / sfreq:.3g} s. Shorten the window or the margin."
        )
    most = max(int((events[:, 2] == code).sum()) for code in event_id.values())
    code = int(max(events[:, 2].max(), *event_id.values())) + 1
    rest = [(start - first + raw.first_samp, 0, code) for start in spread(np.sort(starts), most)]
    joined = np.vstack([events, np.array(rest, events.dtype).reshape(-1, 3)])
    return joined[np.argsort(joined[:, 0], kind="stable")], {**event_id, name: code}
