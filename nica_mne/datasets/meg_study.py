"""A simulated MEG study on the Neuromag sensor array: a rest run and a four-class task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import mne
import numpy as np
from mne.transforms import rotation, translation
from scipy import fft

from nica_mne.datasets.public import Study, make_epochs

EVENT_ID = {"visual": 1, "auditory": 2, "tactile": 3, "rest": 4}
_BAND = (1.0, 40.0)
_TRIAL, _INTERVAL = 1.0, (1.4, 1.8)
_N_BACKGROUND = 150
_CENTRE = np.array([0.0, 0.0, 0.04])


class _Rhythm(NamedTuple):
    name: str
    position: tuple[float, float, float]
    """Right, front and up from the centre of the head, in centimetres."""
    frequency: float
    modality: str = ""


_RHYTHMS = (
    _Rhythm("visual alpha left", (-2, -6, 1), 10.0, "visual"),
    _Rhythm("visual alpha right", (2, -6, 1), 10.4, "visual"),
    _Rhythm("auditory tau left", (-5.5, 0, 0.5), 8.5, "auditory"),
    _Rhythm("auditory tau right", (5.5, 0, 0.5), 8.8, "auditory"),
    _Rhythm("tactile mu left", (-4, -0.5, 5), 11.0, "tactile"),
    _Rhythm("tactile beta right", (4, -0.5, 5), 20.0, "tactile"),
    _Rhythm("parietal alpha left", (-2.5, -4.5, 4), 9.6),
    _Rhythm("parietal alpha right", (2.5, -4.5, 4), 9.8),
    _Rhythm("motor beta left", (-3.5, 1.5, 5), 19.0),
    _Rhythm("motor mu right", (3.5, 1.5, 5), 11.5),
    _Rhythm("frontal theta", (0.5, 4.5, 4), 6.0),
    _Rhythm("temporal theta", (-5, 2.5, -1), 5.0),
)


@dataclass(frozen=True)
class SimulatedStudy(Study):
    """A `Study` with its truth: 12 rhythms, then the blink and the heartbeat.

    Attributes
    ----------
    description, rest, task, epochs, groups : object
        As in `Study`.
    source_names : list of str
        What each true source is.
    rest_sources, task_sources : ndarray, shape (n_times, 14)
        The true sources during each run.
    topographies : ndarray, shape (306, 14)
        Each source's field at the MEG sensors during rest; with a nonlinearity, that of its dipole.
    """

    source_names: list[str]
    rest_sources: np.ndarray
    task_sources: np.ndarray
    topographies: np.ndarray


def simulate_meg_study(
    *,
    rest_duration: float = 240.0,
    n_trials: int = 40,
    sfreq: float = 100.0,
    nonlinearity: float = 0.0,
    effect: float = 1.0,
    head_shift: Sequence[float] = (0, 0, 0),
    head_rotation: Sequence[float] = (0, 0, 0),
    random_state: int | None = None,
) -> SimulatedStudy:
    """Simulate one person, offline. The signals are filtered to 1-40 Hz.

    Parameters
    ----------
    rest_duration : float
        In seconds.
    n_trials : int
        For each of visual, auditory, tactile and rest, in random order.
    sfreq : float
        The sampling rate in Hz, at least 100.
    nonlinearity : float
        From 0 to 1: how much each rhythm's dipole is driven by rectified mixtures of the others.
        Fields add linearly at the sensors, so at 0 the whole mixing is linear.
    effect : float
        Scales what a stimulus does to its two sources: a drop in power and an evoked wave.
    head_shift : sequence of 3 float
        How far the head moves right, forwards and up between rest and task, in millimetres.
    head_rotation : sequence of 3 float
        How far it turns about those three axes through its centre, in degrees: (8, 0, 0) lifts
        the nose. Each run's ``info["dev_head_t"]`` holds its true position. The sources and the
        noise do not depend on the movement.
    random_state : int | None
        The seed of the person's dipoles, sources, noise and trials.

    Returns
    -------
    study : SimulatedStudy
        The rest run, the task run, its epochs and the true sources.
    """
    if not 0 <= nonlinearity <= 1:
        raise ValueError(f"nonlinearity must lie between 0 and 1, got {nonlinearity!r}.")
    if sfreq < 100 or rest_duration < 5 or n_trials < 1:
        raise ValueError("It takes sfreq >= 100, rest_duration >= 5 and n_trials >= 1.")
    if np.shape(head_shift) != (3,) or np.shape(head_rotation) != (3,):
        raise ValueError("head_shift and head_rotation take three numbers each, as (0, 15, 0).")
    movement = translation(*np.divide(head_shift, 1000)) @ rotation(*np.radians(head_rotation))
    rng = np.random.default_rng(random_state)
    n = len(_RHYTHMS)
    with mne.use_log_level("warning"):
        infos = _make_info(sfreq, np.eye(4)), _make_info(sfreq, movement)
        gains = _fields(infos, rng)
        into, out = np.linalg.qr(rng.normal(size=(2, n, n)))[0]
        noise = np.where(np.array(infos[0].get_channel_types()[:306]) == "mag", 25e-15, 6e-13)

        def record(run: int, n_times: int, events: np.ndarray) -> tuple[mne.io.Raw, np.ndarray]:
            rhythms = _rhythms(n_times, sfreq, events, effect, rng)
            artefacts = _artefacts(n_times, sfreq, rng)
            # The added term changes more slowly than its input, so the map stays invertible.
            bent = np.abs(into @ rhythms)
            dipoles = rhythms + 0.9 * nonlinearity * out @ (bent - bent.mean(axis=1, keepdims=True))
            pink = _coloured(_N_BACKGROUND, n_times, sfreq, lambda f: (f + 1) ** -0.5, rng)
            meg = gains[run] @ np.vstack([dipoles, artefacts, pink])
            meg += noise[:, None] * rng.normal(size=meg.shape)
            electrodes = 1e-4 * (artefacts + 0.05 * rng.normal(size=artefacts.shape))
            trigger = np.zeros(n_times)
            for delay in range(3):
                trigger[events[:, 0] + delay] = events[:, 2]
            raw = mne.io.RawArray(np.vstack([meg, electrodes, trigger]), infos[run]).filter(*_BAND)
            return raw, mne.filter.filter_data(np.vstack([rhythms, artefacts]), sfreq, *_BAND).T

        codes = rng.permutation(np.repeat(list(EVENT_ID.values()), n_trials))
        onsets = (sfreq * (1 + np.cumsum(rng.uniform(*_INTERVAL, len(codes))))).astype(int)
        events = np.column_stack([onsets, np.zeros_like(codes), codes])
        rest, rest_sources = record(0, round(rest_duration * sfreq), events[:0])
        task, task_sources = record(1, onsets[-1] + round(3 * sfreq), events)
        epochs = make_epochs(task, events, EVENT_ID, 0.0, _TRIAL)
    return SimulatedStudy(
        f"Simulated MEG on 306 Neuromag sensors, with nonlinearity {nonlinearity:g}",
        rest,
        task,
        epochs,
        None,
        [*(rhythm.name for rhythm in _RHYTHMS), "blink", "heartbeat"],
        rest_sources,
        task_sources,
        gains[0][:, : n + 2],
    )


def _make_info(sfreq: float, movement: np.ndarray) -> mne.Info:
    canonical = mne.channels.read_meg_canonical_info("neuromag")
    names = [*canonical.ch_names, "EOG 061", "ECG 063", "STI 014"]
    info = mne.create_info(names, sfreq, [*canonical.get_channel_types(), "eog", "ecg", "stim"])
    for channel, known in zip(info["chs"], canonical["chs"], strict=False):
        channel.update({key: known[key] for key in ("loc", "coil_type", "coord_frame")})
    # Seen from the head, the helmet moves the opposite way.
    head = translation(*_CENTRE) @ np.linalg.inv(movement)
    info["dev_head_t"] = mne.transforms.Transform("meg", "head", head)
    return info


def _fields(infos: Sequence[mne.Info], rng: np.random.Generator) -> list[np.ndarray]:
    """Give each run's response to the rhythms, blink, heartbeat and background, in that order."""
    rhythms = np.array([rhythm.position for rhythm in _RHYTHMS]) + rng.normal(0, 0.3, (12, 3))
    background = rng.normal(size=(_N_BACKGROUND, 3))
    background[:, 2] = np.abs(background[:, 2]) - 0.3
    background *= (rng.uniform(4, 7, _N_BACKGROUND) / np.linalg.norm(background, axis=1))[:, None]
    # The eyes and the heart are stood in for by dipoles at the front and far below.
    positions = np.vstack([rhythms, [0, 8, -2], [-2, 1, -9], background]) / 100
    directions = np.cross(positions, rng.normal(size=positions.shape))
    directions[len(rhythms)] = 0, 0.25, 1
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    space = mne.setup_volume_source_space(pos={"rr": positions + _CENTRE, "nn": directions})
    sphere = mne.make_sphere_model(r0=_CENTRE, head_radius=None)
    forwards = [mne.make_forward_solution(info, None, space, sphere, eeg=False) for info in infos]
    moments = np.r_[rng.uniform(7, 12, len(rhythms)), 150, 250, np.full(_N_BACKGROUND, 5)] * 1e-9
    gains = [forward["sol"]["data"].reshape(306, -1, 3) for forward in forwards]
    return [np.einsum("cdx,dx->cd", gain, directions) * moments for gain in gains]


def _coloured(
    n: int,
    n_times: int,
    sfreq: float,
    amplitude: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw ``n`` stationary Gaussian signals of unit variance with this amplitude spectrum."""
    size = fft.next_fast_len(n_times, real=True)
    spectrum = fft.rfft(rng.normal(size=(n, size))) * amplitude(fft.rfftfreq(size, 1 / sfreq))
    x = fft.irfft(spectrum, size)[:, :n_times]
    return x / x.std(axis=1, keepdims=True)


def _rhythms(
    n_times: int, sfreq: float, events: np.ndarray, effect: float, rng: np.random.Generator
) -> np.ndarray:
    n, peaks = len(_RHYTHMS), np.array([[rhythm.frequency] for rhythm in _RHYTHMS])
    x = _coloured(n, n_times, sfreq, lambda f: np.exp(-(((f - peaks) / (0.2 * peaks)) ** 2)), rng)
    x *= np.exp(0.45 * _coloured(n, n_times, sfreq, lambda f: np.exp(-((f / 0.3) ** 2)), rng) - 0.2)
    times = np.arange(round(1.2 * sfreq)) / sfreq
    window = np.abs(np.sin(np.pi * times / times[-1])) ** 0.5
    for signal, rhythm in zip(x, _RHYTHMS, strict=True):
        for onset in events[events[:, 2] == EVENT_ID.get(rhythm.modality), 0]:
            trial = signal[onset : onset + len(times)]
            trial *= np.exp(-0.7 * effect * rng.uniform(0.3, 1.7) * window)
            phase = (times - rng.normal(0.15, 0.015)) / 0.04
            trial -= 0.8 * effect * rng.uniform(0.3, 1.7) * phase * np.exp(-(phase**2) / 2)
    return x


def _artefacts(n_times: int, sfreq: float, rng: np.random.Generator) -> np.ndarray:
    """Draw blinks about every 5 s and heartbeats about every 0.9 s, each of unit peak."""
    times = np.arange(-round(0.4 * sfreq), round(0.4 * sfreq) + 1) / sfreq

    def bump(centre: float, width: float) -> np.ndarray:
        return np.exp(-(((times - centre) / width) ** 2) / 2)

    beat = bump(0, 0.012) - 0.25 * bump(0.035, 0.015) + 0.25 * bump(0.25, 0.045)
    signals = []
    for shape, interval, jitter in ((bump(0, 0.06), 5.0, 0.8), (beat, 0.9, 0.08)):
        steps = interval * rng.uniform(1 - jitter, 1 + jitter, 2 * round(n_times / sfreq) + 2)
        onsets = (sfreq * np.cumsum(steps)).astype(int)
        pulses = np.zeros(n_times)
        pulses[onsets[onsets < n_times]] = 1
        signals.append(np.convolve(pulses, shape, "same"))
    return np.array(signals)
