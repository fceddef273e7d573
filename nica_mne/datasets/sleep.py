"""Nights of sleep: Sleep-EDF through ``mne.datasets``, and a simulation of the same shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import mne
import numpy as np
from scipy import fft

from nica_mne.core.arguments import check_count, check_positive

STAGES = ("Wake", "N1", "N2", "N3", "REM")
_SECONDS, _SFREQ = 30, 100
_CHANNELS = {"Fpz-Cz": "eeg", "Pz-Oz": "eeg", "horizontal": "eog"}
# Sleep-EDF is scored by Rechtschaffen and Kales' rules, whose stages 3 and 4 are today's N3.
_SCORED = {
    f"Sleep stage {old}": new
    for old, new in zip("W1234R", ("Wake", "N1", "N2", "N3", "N3", "REM"), strict=True)
}
_WAKE_SECONDS = 1800

# Slow waves, theta, alpha, spindles, muscle and eye movements: centre and width, in Hz.
_RHYTHMS = np.array([[1.5, 1], [6, 1.5], [10, 1], [13.5, 0.8], [28, 10], [0.7, 0.6]])
_MAPS = np.array(
    [[1, 0.6, 0.3], [0.8, 0.7, 0.1], [0.3, 1, 0], [1, 0.7, 0], [0.7, 0.5, 0.5], [0.3, 0, 1.5]]
)
_AMPLITUDES = np.array(
    [
        [0.5, 0.4, 1.2, 0.15, 1.0, 2.0],
        [0.7, 0.8, 0.5, 0.2, 0.55, 1.2],
        [1.3, 0.8, 0.3, 0.7, 0.35, 0.5],
        [3.0, 0.9, 0.3, 0.45, 0.3, 0.5],
        [0.7, 0.9, 0.4, 0.15, 0.22, 1.8],
    ]
)
# One cycle, as stages with their mean lengths in epochs of 30 s.
_CYCLE = ((0, 10), (1, 8), (2, 22), (3, 22), (2, 10), (4, 20))


@dataclass(frozen=True)
class SleepStudy:
    """One night for each of several people.

    Attributes
    ----------
    description : str
        What the data are, with their credit.
    nights : list of Raw
        Two EEG channels and one EOG channel at 100 Hz. The annotations "Wake", "N1", "N2", "N3"
        and "REM" give the stages.
    subjects : list of int
        The person of each night.
    """

    description: str
    nights: list[mne.io.BaseRaw]
    subjects: list[int]


def load_sleep_physionet(
    subjects: Sequence[int] = range(12), path: str | PathLike[str] | None = None
) -> SleepStudy:
    """Load each person's first night in Sleep-EDF, downloading about 50 MB for each.

    The recordings last most of a day. Only half an hour of wake is kept before and after sleep.

    Parameters
    ----------
    subjects : list of int
        From 0 to 82. There is no first night of 36, 39, 52, 68, 69, 78 and 79.
    path : path-like | None
        The folder that holds, or will hold, ``physionet-sleep-data``. None is MNE's own.

    Returns
    -------
    study : SleepStudy
    """
    subjects = list(subjects)
    files = mne.datasets.sleep_physionet.age.fetch_data(subjects, recording=[1], path=path)
    return SleepStudy(
        "Nights of the Sleep-EDF data set (Kemp et al. 2000; Goldberger et al. 2000; ODC-By 1.0)",
        [_read_night(*pair) for pair in files],
        subjects,
    )


def simulate_sleep_study(
    n_subjects: int = 5, *, duration: float = 7200.0, random_state: int | None = None
) -> SleepStudy:
    """Simulate nights in which six rhythms wax and wane with the stage of sleep.

    People differ in the frequency, strength and map of each rhythm. A cycle of stages takes about
    45 minutes, half as long as a real one.

    Parameters
    ----------
    n_subjects : int
        The number of people.
    duration : float
        Of each night, in seconds. It is rounded up to whole epochs of 30 s.
    random_state : int | None
        The seed.

    Returns
    -------
    study : SleepStudy

    Examples
    --------
    >>> import nica_mne as nica
    >>> nica.datasets.simulate_sleep_study(1, duration=600, random_state=0).nights[0].ch_names
    ['Fpz-Cz', 'Pz-Oz', 'horizontal']
    """
    check_count("n_subjects", n_subjects, 1)
    check_positive("duration", duration)
    rng, n_epochs = np.random.default_rng(random_state), int(np.ceil(duration / _SECONDS))
    nights = [_simulate_night(n_epochs, rng) for _ in range(n_subjects)]
    return SleepStudy("SIMULATED nights of sleep", nights, list(range(n_subjects)))


def _read_night(signals: str, hypnogram: str) -> mne.io.BaseRaw:
    raw = mne.io.read_raw_edf(signals, infer_types=True, verbose="error").pick(list(_CHANNELS))
    stages = mne.read_annotations(hypnogram)
    stages = stages[np.isin(stages.description, list(_SCORED))]
    stages.rename({old: new for old, new in _SCORED.items() if old in stages.description})
    asleep = stages[stages.description != "Wake"]
    start = max(0, asleep.onset[0] - _WAKE_SECONDS)
    stop = min(raw.times[-1], asleep.onset[-1] + asleep.duration[-1] + _WAKE_SECONDS)
    return raw.set_annotations(stages, emit_warning=False).crop(start, stop).load_data()


def _simulate_night(n_epochs: int, rng: np.random.Generator) -> mne.io.BaseRaw:
    visits: list[int] = []
    while len(visits) < n_epochs:
        visits += [stage for stage, mean in _CYCLE for _ in range(1 + int(rng.gamma(4, mean / 4)))]
    stages, length = np.array(visits[:n_epochs]), _SECONDS * _SFREQ
    hertz = fft.rfftfreq(n_epochs * length, 1 / _SFREQ)

    def noise(spectrum: np.ndarray) -> np.ndarray:
        white = rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64)
        x = fft.irfft(white * spectrum.astype(np.float32))
        return x / x.std()

    levels = _AMPLITUDES[stages] * rng.lognormal(0, 0.15, len(_RHYTHMS))
    levels *= rng.lognormal(0, 0.25, levels.shape)
    rhythms = [
        noise(np.exp(-(((hertz - centre * rng.normal(1, 0.04)) / width) ** 2) / 2))
        * np.repeat(level, length)
        for (centre, width), level in zip(_RHYTHMS, levels.T, strict=True)
    ]
    data = (_MAPS * rng.lognormal(0, 0.15, _MAPS.shape)).T @ rhythms
    data += [0.6 * noise(1 / np.sqrt(1 + hertz)) for _ in _CHANNELS]
    info = mne.create_info(list(_CHANNELS), _SFREQ, list(_CHANNELS.values()))
    firsts = np.flatnonzero(np.diff(stages, prepend=-1))
    annotations = mne.Annotations(
        _SECONDS * firsts, _SECONDS * np.diff([*firsts, n_epochs]), np.take(STAGES, stages[firsts])
    )
    return mne.io.RawArray(15e-6 * data, info, verbose="error").set_annotations(annotations)
