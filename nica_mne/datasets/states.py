"""Simulated recordings whose brain states are known."""

from dataclasses import dataclass

import mne
import numpy as np
from scipy.signal import lfilter

from nica_mne.datasets.synthetic import Simulation


@dataclass(frozen=True)
class StateStudy:
    """A simulated group study, and the truth behind it.

    Attributes
    ----------
    raws : list of Raw
        One recording a person. The parcels are "misc" channels, so fit with ``picks="misc"``.
    subjects : list of str
        Each recording's person.
    groups : list of str
        Each person's group, "control" or "patient".
    states : list of ndarray, shape (n_times,)
        Each recording's true states. State 0 is the one whose occupancy differs between groups.
    frequencies : ndarray, shape (n_states,)
        The frequency of each state's rhythm, in Hz.
    maps : ndarray, shape (n_states, n_parcels)
        The variance that each state's rhythm adds to each parcel, in a typical person.
    """

    raws: list[mne.io.BaseRaw]
    subjects: list[str]
    groups: list[str]
    states: list[np.ndarray]
    frequencies: np.ndarray
    maps: np.ndarray


def simulate_frequency_states(
    n_sources: int = 6,
    n_channels: int = 12,
    n_states: int = 4,
    *,
    duration: float = 600.0,
    sfreq: float = 100.0,
    stay: float = 0.99,
    noise: float = 0.3,
    random_state: int | None = None,
) -> Simulation:
    """Simulate rhythms whose frequencies, and nothing else, change with a hidden state.

    Each source is an AR(2) rhythm of unit variance. In each state it has its own frequency, drawn
    from 4 to 30 Hz. A single sample says nothing about the state.

    Parameters
    ----------
    n_sources : int
        The number of rhythms.
    n_channels : int
        The number of channels, which mix them linearly.
    n_states : int
        The number of states.
    duration : float
        In seconds.
    sfreq : float
        The sampling rate, in Hz; over 60.
    stay : float
        The probability that a state lasts for one more sample.
    noise : float
        The standard deviation of each channel's white noise, as a share of its signal's.
    random_state : int | None
        The seed.

    Returns
    -------
    simulation : Simulation
        ``X`` has shape (n_times, n_channels), and ``labels`` holds the states.
    """
    rng, n_times = np.random.default_rng(random_state), round(duration * sfreq)
    states = _visits(n_times, np.ones(n_states), stay, rng)
    sources = np.empty((n_times, n_sources))
    for state, frequencies in enumerate(rng.uniform(4, 30, (n_states, n_sources))):
        rhythms = np.column_stack([_rhythm(n_times, f, sfreq, rng) for f in frequencies])
        sources[states == state] = rhythms[states == state]
    X = sources @ rng.normal(size=(n_sources, n_channels))
    X += noise * X.std(axis=0) * rng.normal(size=X.shape)
    return Simulation(X, sources, {"n_states": n_states, "sfreq": sfreq}, states)


def simulate_state_study(
    n_subjects: int = 10,
    n_parcels: int = 40,
    n_states: int = 6,
    *,
    duration: float = 120.0,
    sfreq: float = 100.0,
    lifetime: float = 0.5,
    effect: float = 1.0,
    random_state: int | None = None,
) -> StateStudy:
    """Simulate two groups of people whose networks switch on and off.

    Every parcel has background activity with a falling spectrum. In each state, a quarter of the
    parcels also share a rhythm. People differ in their maps, their gain and their occupancies.

    Parameters
    ----------
    n_subjects : int
        The number of people. Every second one is a patient.
    n_parcels : int
        The number of signals.
    n_states : int
        The number of states. Their rhythms are spread evenly from 6 to 26 Hz.
    duration : float
        Of each recording, in seconds.
    sfreq : float
        The sampling rate, in Hz; over 52.
    lifetime : float
        The mean length of a visit, in seconds.
    effect : float
        Patients enter state 0 ``1 + effect`` times as readily as controls. 0 is no difference.
    random_state : int | None
        The seed.

    Returns
    -------
    study : StateStudy
    """
    rng, n_times = np.random.default_rng(random_state), round(duration * sfreq)
    frequencies = rng.permutation(np.linspace(6, 26, n_states))
    members = rng.random((n_states, n_parcels)).argsort(axis=1) < max(1, n_parcels // 4)
    weights = members * rng.uniform(0.6, 1.2, members.shape)
    info = mne.create_info([f"parcel {i}" for i in range(n_parcels)], sfreq, "misc")
    groups = [("control", "patient")[i % 2] for i in range(n_subjects)]
    raws, paths, pole = [], [], np.exp(-2 * np.pi * 8 / sfreq)
    for group in groups:
        odds = rng.lognormal(0, 0.1, n_states)
        odds[0] *= 1 + effect * (group == "patient")
        states = _visits(n_times, odds, 1 - 1 / (lifetime * sfreq), rng)
        data = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=(n_parcels, n_times)))
        own = weights * rng.lognormal(0, 0.15, weights.shape)
        for state, frequency in enumerate(frequencies):
            rhythm = _rhythm(n_times, frequency, sfreq, rng)
            data[:, states == state] += np.outer(own[state], rhythm[states == state])
        raws.append(mne.io.RawArray(data * rng.lognormal(0, 0.2), info, verbose="error"))
        paths.append(states)
    subjects = [f"sub-{i + 1:02}" for i in range(n_subjects)]
    return StateStudy(raws, subjects, groups, paths, frequencies, weights**2)


def _visits(n_times: int, odds: np.ndarray, stay: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a Markov chain that, on leaving a state, enters another by its ``odds``."""
    visit = np.cumsum(rng.random(n_times) > stay)
    entered = [rng.choice(len(odds), p=odds / odds.sum())]
    for _ in range(visit[-1]):
        others = np.where(np.arange(len(odds)) == entered[-1], 0, odds)
        entered.append(rng.choice(len(odds), p=others / others.sum()))
    return np.array(entered)[visit]


def _rhythm(n_times: int, frequency: float, sfreq: float, rng: np.random.Generator) -> np.ndarray:
    """Draw an AR(2) process of unit variance, whose spectral peak is 1.6 Hz wide."""
    radius = np.exp(-np.pi * 1.6 / sfreq)
    poles = [1, -2 * radius * np.cos(2 * np.pi * frequency / sfreq), radius**2]
    rhythm = lfilter([1], poles, rng.normal(size=n_times))
    return rhythm / rhythm.std()
