"""Which of a model's components come from the eyes, the heart or muscles."""

from collections import Counter
from contextlib import suppress
from copy import copy
from typing import Any

import mne
import numpy as np

from nica_mne.core.stretches import spread
from nica_mne.decoding.signals import model_inputs
from nica_mne.decoding.trials import Trials
from nica_mne.estimators.base import BaseICA

ORGANS = {"eog": "eye", "ecg": "heart", "muscle": "muscle"}
_FRONTAL = ("fp1", "fp2", "fpz", "af7", "af8", "f7", "f8")
_SECONDS, _MOST_RECORDINGS = 60, 3
# With fewer positions only the spectrum is left, by which any noise would be a muscle.
_LEAST_POSITIONS = 16
# Stricter than for cleaning, which a person checks: a beta rhythm can have a flat spectrum too.
_SURE_MUSCLE = 0.75


def find_artefacts(model: BaseICA, trials: Trials) -> dict[int, str]:
    """Name the organ of each component in ``labels_``, or search the trials where that is silent.

    The search reads a minute of trials from each of three recordings at the most.
    """
    known: dict[str, list[int]] = {}
    for label, components in model.labels_.items():
        known.setdefault(label.split("/")[0], []).extend(components)
    missing = [label for label in ORGANS if label not in known]
    if missing and trials.recordings[0].inst is not None:
        inputs = model_inputs(model, trials)
        some = [inputs[i] for i in spread(np.arange(len(inputs)), _MOST_RECORDINGS)]
        found = [_search(model, own.inst, subject, missing) for own, subject in some]
        for label in missing:
            votes = Counter(k for labels in found for k in labels.get(label, ()))
            known[label] = [k for k, count in votes.items() if 2 * count >= len(found)]
    return {int(k): ORGANS[label] for label in reversed(ORGANS) for k in known.get(label, ())}


def _search(model: BaseICA, epochs: Any, subject: Any, wanted: list[str]) -> dict[str, list[int]]:
    """Give the ``labels_`` of a copy of the model, after the searches that these channels allow."""
    info, model = epochs.info, copy(model)
    model.labels_ = {}
    good = [ch for ch in info["chs"] if ch["ch_name"] not in info["bads"]]
    eog = [info["ch_names"][i] for i in mne.pick_types(info, eog=True)]
    eog = eog or [ch["ch_name"] for ch in good if ch["ch_name"].lower().strip(".") in _FRONTAL]
    placed = sum(np.nan_to_num(ch["loc"][:3]).any() for ch in good)
    searches: dict[str, tuple[bool, Any, dict[str, Any]]] = {
        "eog": (bool(eog), model.find_bads_eog, {"ch_name": eog}),
        "ecg": (len(mne.pick_types(info, ecg=True)) > 0, model.find_bads_ecg, {}),
        "muscle": (placed >= _LEAST_POSITIONS, model.find_bads_muscle, {"threshold": _SURE_MUSCLE}),
    }
    if possible := [searches[label][1:] for label in wanted if searches[label][0]]:
        count = max(10, round(_SECONDS * info["sfreq"] / len(epochs.times)))
        with mne.use_log_level("error"):
            sample = epochs[spread(np.arange(len(epochs)), count)].load_data()
            for search, options in possible:
                # A flat EOG, or too narrow a band, must not stop the decoding.
                with suppress(ValueError):
                    search(sample, subject=subject, **options)
    return model.labels_
