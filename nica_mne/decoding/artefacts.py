"""Which of a model's components come from the eyes, the heart or muscles."""

from collections import Counter
from contextlib import suppress
from copy import copy
from typing import Any

import mne
import numpy as np

from nica_mne.core.metrics import cross_correlations
from nica_mne.core.stretches import spread
from nica_mne.decoding.signals import model_inputs
from nica_mne.decoding.trials import Trials
from nica_mne.estimators.base import BaseICA

ORGANS = {"eog": "eye", "ecg": "heart", "muscle": "muscle"}
_FRONTAL = ("fp1", "fp2", "fpz", "af7", "af8", "f7", "f8")
_TEMPLES = (("f7", "f8"), ("af7", "af8"))
_SECONDS, _VALUES, _MOST_RECORDINGS = 60, 2**21, 3
# Gaze shows in means over a tenth of a second, unless a high-pass above 2 Hz has removed it.
_GLANCE, _SLOW = 0.1, 2.0
_FOLLOWS, _FOLLOWS_OPPOSED = 0.5, 0.4
# With fewer positions only the spectrum is left, by which any noise would be a muscle.
_LEAST_POSITIONS = 16
# Stricter than for cleaning, which a person checks: a beta rhythm can have a flat spectrum too.
_SURE_MUSCLE = 0.75


def find_artefacts(model: BaseICA, trials: Trials) -> dict[int, str]:
    """Name the organ of each component in ``labels_``, or search the trials where that is silent.

    Looks to the side are always searched for between the temples, as a search for blinks does not
    find them. The search reads some trials from each of three recordings at the most.
    """
    known: dict[str, list[int]] = {}
    for label, components in model.labels_.items():
        known.setdefault(label.split("/")[0], []).extend(components)
    if trials.recordings[0].inst is not None:
        inputs, missing = model_inputs(model, trials), [x for x in ORGANS if x not in known]
        some = [inputs[i] for i in spread(np.arange(len(inputs)), _MOST_RECORDINGS)]
        with mne.use_log_level("error"):
            found = [_search(model, _sample(own.inst), subject, missing) for own, subject in some]
        votes = Counter(pair for own in found for pair in own)
        for (label, k), count in votes.items():
            if 2 * count >= len(found):
                known.setdefault(label, []).append(k)
    return {int(k): ORGANS[label] for label in reversed(ORGANS) for k in known.get(label, ())}


def _sample(epochs: Any) -> Any:
    """Take a minute of trials, or more if there are few channels."""
    samples = max(_SECONDS * epochs.info["sfreq"], _VALUES / len(epochs.ch_names))
    count = max(10, round(samples / len(epochs.times)))
    return epochs[spread(np.arange(len(epochs)), count)].load_data()


def _search(model: BaseICA, epochs: Any, subject: Any, wanted: list[str]) -> set[tuple[str, int]]:
    """Run the ``wanted`` searches that these channels allow, on a copy of the model."""
    info, model = epochs.info, copy(model)
    model.labels_ = {}
    good = [ch for ch in info["chs"] if ch["ch_name"] not in info["bads"]]
    usual = {ch["ch_name"].lower().strip("."): ch["ch_name"] for ch in good}
    eog = [info["ch_names"][i] for i in mne.pick_types(info, eog=True)]
    near = eog or [usual[name] for name in _FRONTAL if name in usual]
    placed = sum(np.nan_to_num(ch["loc"][:3]).any() for ch in good)
    searches: dict[str, tuple[bool, Any, dict[str, Any]]] = {
        "eog": (bool(near), model.find_bads_eog, {"ch_name": near}),
        "ecg": (len(mne.pick_types(info, ecg=True)) > 0, model.find_bads_ecg, {}),
        "muscle": (placed >= _LEAST_POSITIONS, model.find_bads_muscle, {"threshold": _SURE_MUSCLE}),
    }
    for possible, search, options in (searches[label] for label in wanted):
        if possible:
            # A flat EOG, or too narrow a band, must not stop the decoding.
            with suppress(ValueError):
                search(epochs, subject=subject, **options)
    found = {(label, k) for label, own in model.labels_.items() if label in ORGANS for k in own}
    pairs = [[usual[a], usual[b]] for a, b in _TEMPLES if a in usual and b in usual]
    eog = eog if "eog" in wanted else []
    if (eog or pairs) and info["highpass"] <= _SLOW:
        sources = model.transform(epochs, subject=subject)
        found |= {("eog", k) for k in _gaze(sources, epochs, eog, pairs[0] if pairs else [])}
    return found


def _gaze(sources: np.ndarray, epochs: Any, eog: list[str], temples: list[str]) -> list[int]:
    """List the sources whose slow part follows an EOG, or the difference between the temples.

    A look to the side in every trial is no rare deflection, so the search for blinks can miss it.
    """

    def slow(x: np.ndarray) -> np.ndarray:
        starts = np.arange(0, x.shape[2], max(1, round(_GLANCE * epochs.info["sfreq"])))
        means = np.add.reduceat(np.nan_to_num(x), starts, axis=2) / np.diff([*starts, x.shape[2]])
        return np.hstack(list(means)).T - means.mean(axis=(0, 2))

    sources, found = slow(sources), np.zeros(sources.shape[1], bool)
    if eog:
        found |= np.abs(cross_correlations(sources, slow(epochs.get_data(eog)))).max(1) >= _FOLLOWS
    if temples:
        sides = slow(epochs.get_data(temples))
        sizes = np.abs(cross_correlations(sources, np.diff(sides)))[:, 0]
        # The eyes move the temples in opposite ways, and by about as much.
        left, right = sides.T @ sources
        opposed = 3 * np.abs(left + right) <= np.abs(left - right)
        found |= sizes >= np.where(opposed, _FOLLOWS_OPPOSED, _FOLLOWS)
    return np.flatnonzero(found).tolist()
