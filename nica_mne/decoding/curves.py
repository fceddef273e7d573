"""Decoding over time, and against the number of labelled trials."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nica_mne.core.arguments import check_count, check_positive
from nica_mne.decoding.results import Curve
from nica_mne.decoding.signals import Signals, has_seen, source_signals, unwrap
from nica_mne.decoding.trials import gather
from nica_mne.decoding.validation import Options, Validation

_REPEATS = 5


def decode_over_time(
    model: Any,
    epochs: Any,
    y: Any = None,
    groups: Any = None,
    *,
    subjects: Any = None,
    window: float | None = None,
    step: float | None = None,
    **options: Any,
) -> Curve:
    """Decode each of a series of windows on its own; the curve's ``x`` is their centres.

    ``window`` is a fifth of the trial by default, and ``step`` half the window. Both are in
    seconds, or in samples without a rate. The other arguments are those of `decode`.
    """
    validation, signals, seen = _prepare(model, epochs, y, groups, subjects, options)
    rate, n_times = validation.sfreq or 1, validation.trials.recordings[0].epoch_length
    size = (
        max(1, n_times // 5) if window is None else round(check_positive("window", window) * rate)
    )
    stride = size / 2 if step is None else check_positive("step", step) * rate
    if not 1 <= size <= n_times:
        raise ValueError(f"window={window} must span between 1 and the trials' {n_times} samples.")
    starts = np.arange(0, n_times - size + 1, max(1, round(stride)))
    windows = [slice(t, t + size) for t in starts]
    results = [validation.run(features) for features in validation.windowed(signals, windows)]
    centres = (starts + (size - 1) / 2) / rate + getattr(
        validation.trials.recordings[0].inst, "tmin", 0
    )
    name = "time (s)" if validation.sfreq else "time (samples)"
    return Curve(name, centres, np.array([r.score for r in results]), results[0].chance, seen)


def learning_curve(
    model: Any,
    epochs: Any,
    y: Any = None,
    groups: Any = None,
    *,
    subjects: Any = None,
    sizes: Sequence[int] | None = None,
    **options: Any,
) -> Curve:
    """Decode with only ``sizes`` labelled training trials of each class, testing every trial.

    Each score is the mean over five choices of the trials. The default sizes double from 2 up to
    all that the folds have. The other arguments are those of `decode`.
    """
    validation, signals, seen = _prepare(model, epochs, y, groups, subjects, options)
    labels = validation.trials.labels
    most = min(int(np.bincount(labels[fold.train]).min()) for fold in validation.folds)
    if sizes is None:
        sizes = [*(2**i for i in range(1, most.bit_length()) if 2**i < most), most]
    for size in sizes:
        if (check_count("Each of sizes", size, 1) or 0) > most:
            raise ValueError(f"sizes holds {size}, but some fold trains on only {most} of a class.")
    features = validation.features(signals)
    scores = [
        [
            validation.run(features, folds=validation.thinned(size, i / (size * _REPEATS))).score
            for i in range(_REPEATS)
        ]
        for size in sizes
    ]
    chance = 1 / len(validation.trials.classes)
    return Curve("labelled trials a class", np.array(sizes), np.mean(scores, axis=1), chance, seen)


def _prepare(
    model: Any, epochs: Any, y: Any, groups: Any, subjects: Any, options: dict[str, Any]
) -> tuple[Validation, Signals, bool]:
    model = unwrap(model)
    validation = Validation(gather(epochs, y, groups, subjects), Options(**options), model.sfreq_)
    trials, n_jobs = validation.trials, validation.options.n_jobs
    return validation, source_signals(model, trials, n_jobs), has_seen(model, trials, n_jobs)
