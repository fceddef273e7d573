"""Decoding over time, and against the number of labelled trials."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nica_mne.core.arguments import check_count, check_positive
from nica_mne.decoding.docstrings import fill_doc
from nica_mne.decoding.results import Curve
from nica_mne.decoding.signals import Signals, has_seen, source_signals, unwrap
from nica_mne.decoding.trials import gather
from nica_mne.decoding.validation import Options, Validation

_REPEATS = 5


@fill_doc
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
    """Decode each of a series of windows on its own.

    Parameters
    ----------
    %(fitted_model)s
    %(trials)s
    %(trial_subjects)s
    window : float | None
        The length of a window, in seconds, or in samples for arrays with no rate. None is a fifth
        of the trial.
    step : float | None
        The time from one window to the next, in the same unit. None is half a window.
    %(options)s

    Returns
    -------
    curve : Curve
        The score of each window; ``x`` holds the windows' centres.

    %(other_parameters)s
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


@fill_doc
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
    """Decode with ever more labelled training trials, always testing every trial.

    Parameters
    ----------
    %(fitted_model)s
    %(trials)s
    %(trial_subjects)s
    sizes : list of int | None
        The numbers of training trials of each class. None doubles from 2 up to all that the folds
        have.
    %(options)s

    Returns
    -------
    curve : Curve
        The score at each size, as a mean over five choices of the trials.

    %(other_parameters)s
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
