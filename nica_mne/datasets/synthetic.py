"""The simulations of the nonlinear ICA papers, with their true sources."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.signal import lfilter
from scipy.stats import ortho_group

from nica_mne.core.metrics import amari_index as amari_index
from nica_mne.core.metrics import mcc as mcc
from nica_mne.datasets.mixings import (
    Mixing,
    leaky_layers,
    leaky_rotations,
    noisy_tanh,
)
from nica_mne.docstrings import fill_doc

_NOISY_SHEET = noisy_tanh(12, 0.15)


@dataclass(frozen=True)
class Simulation:
    """Simulated data and the truth behind it.

    Attributes
    ----------
    X : ndarray, shape (n_times, n_channels)
        The mixed signals.
    sources : ndarray, shape (n_times, n_sources)
        The true sources.
    params : dict
        The estimator arguments that describe the problem, such as ``segment_length``.
    labels : ndarray, shape (n_times,) or (n_times, n_sources) | None
        Each sample's segment or hidden state.
    aux : ndarray, shape (n_times,) | None
        The auxiliary variable, for ``fit(X, aux=aux)``.
    """

    X: np.ndarray
    sources: np.ndarray
    params: dict[str, Any]
    labels: np.ndarray | None = None
    aux: np.ndarray | None = field(default=None, kw_only=True)


@fill_doc
def simulate_tcl(
    n_sources: int = 5,
    n_segments: int = 20,
    segment_length: int = 2000,
    *,
    distribution: Literal["gaussian", "laplace"] = "gaussian",
    std: tuple[float, float] = (0.01, 3.0),
    mixing: Mixing = leaky_rotations(3),
    random_state: int | None = None,
) -> Simulation:
    """Simulate sources whose standard deviation is drawn anew, from ``std``, in each segment.

    Parameters
    ----------
    %(sim_n_sources)s
    %(sim_segments)s
    distribution : "gaussian" | "laplace"
        The distribution of the sources, or of their innovations.
    std : (float, float)
        The range of the sources' standard deviations.
    %(sim_mixing)s
    %(sim_seed)s

    %(sim_returns)s
    """
    rng = np.random.default_rng(random_state)
    labels = np.repeat(np.arange(n_segments), segment_length)
    sources = _white(distribution, (len(labels), n_sources), rng)
    sources *= rng.uniform(*std, (n_segments, n_sources))[labels]
    params = {"n_components": n_sources, "segment_length": segment_length}
    return Simulation(mixing(sources, rng), sources, params, labels)


@fill_doc
def simulate_pcl(
    n_sources: int = 20,
    n_times: int = 2**18,
    *,
    coefficient: float | np.ndarray = 0.7,
    distribution: Literal["gaussian", "laplace"] = "laplace",
    mixing: Mixing = leaky_layers(3),
    random_state: int | None = None,
) -> Simulation:
    """Simulate AR(1) sources of unit variance, with one ``coefficient`` or one a source.

    Parameters
    ----------
    %(sim_n_sources)s
    %(sim_n_times)s
    coefficient : float | ndarray, shape (n_sources,)
        The correlation of a sample with the one before it.
    distribution : "gaussian" | "laplace"
        The distribution of the sources, or of their innovations.
    %(sim_mixing)s
    %(sim_seed)s

    %(sim_returns)s
    """
    rng = np.random.default_rng(random_state)
    innovations = _white(distribution, (n_sources, n_times), rng)
    pairs = zip(np.broadcast_to(coefficient, n_sources), innovations, strict=True)
    sources = np.column_stack([lfilter([np.sqrt(1 - a**2)], [1, -a], e) for a, e in pairs])
    return Simulation(mixing(sources, rng), sources, {"n_components": n_sources, "lags": 1})


@fill_doc
def simulate_hmm(
    n_sources: int = 5,
    n_states: int = 11,
    n_times: int = 100_000,
    *,
    kind: Literal["power", "means"] = "power",
    stay: float = 0.99,
    mixing: Mixing = leaky_layers(3, slope=0.1),
    random_state: int | None = None,
) -> Simulation:
    """Simulate Gaussian sources driven by a Markov chain that visits its states in a cycle.

    With ``kind="power"`` states differ in variance alone, as in band-passed MEG. With
    ``"means"`` they are well-separated clusters around points of the unit sphere.

    Parameters
    ----------
    %(sim_n_sources)s
    n_states : int
        The number of states.
    %(sim_n_times)s
    kind : "power" | "means"
        What differs between the states.
    stay : float
        The probability of staying in a state from one sample to the next.
    %(sim_mixing)s
    %(sim_seed)s

    %(sim_returns)s
    """
    rng = np.random.default_rng(random_state)
    states = np.cumsum(rng.random(n_times) > stay) % n_states
    shape = (n_states, n_sources)
    if kind == "power":
        means, std = np.zeros(shape), rng.uniform(0.2, 2, shape)
    elif kind == "means":
        draws = rng.normal(size=(20_000, *shape))
        draws /= np.linalg.norm(draws, axis=2, keepdims=True)
        closeness = (draws @ draws.transpose(0, 2, 1) - 2 * np.eye(n_states)).max(axis=(1, 2))
        means, distance = draws[closeness.argmin()], np.sqrt(2 - 2 * closeness.min())
        std = np.sqrt(rng.uniform(0.001, (distance / 3.92) ** 2, shape))
    else:
        raise ValueError(f"kind must be 'power' or 'means', got {kind!r}.")
    sources = means[states] + std[states] * rng.normal(size=(n_times, n_sources))
    params = {"n_components": n_sources, "n_states": n_states}
    return Simulation(mixing(sources, rng), sources, params, states)


@fill_doc
def simulate_gcl(
    n_sources: int = 5,
    n_segments: int = 20,
    segment_length: int = 2000,
    *,
    kind: Literal["discrete", "continuous"] = "discrete",
    std: tuple[float, float] = (0.01, 3.0),
    mixing: Mixing = leaky_rotations(3),
    random_state: int | None = None,
) -> Simulation:
    """Simulate Gaussian sources whose standard deviations, within ``std``, depend on ``aux``.

    A discrete ``aux`` is the segment, as in `simulate_tcl`. A continuous one is drawn for each
    sample from 0 to 1, and the deviations pass smoothly through ``n_segments`` random values.

    Parameters
    ----------
    %(sim_n_sources)s
    %(sim_segments)s
    kind : "discrete" | "continuous"
        The kind of ``aux``.
    std : (float, float)
        The range of the sources' standard deviations.
    %(sim_mixing)s
    %(sim_seed)s

    %(sim_returns)s
    """
    params = {"n_components": n_sources}
    if kind == "discrete":
        sizes = n_sources, n_segments, segment_length
        drawn = simulate_tcl(*sizes, std=std, mixing=mixing, random_state=random_state)
        return replace(drawn, params=params, aux=drawn.labels)
    if kind != "continuous":
        raise ValueError(f"kind must be 'discrete' or 'continuous', got {kind!r}.")
    rng = np.random.default_rng(random_state)
    aux, knots = rng.random(n_segments * segment_length), rng.uniform(*std, (n_segments, n_sources))
    deviations = PchipInterpolator(np.linspace(0, 1, n_segments), knots)(aux)
    sources = deviations * rng.normal(size=deviations.shape)
    return Simulation(mixing(sources, rng), sources, params, aux=aux)


@fill_doc
def simulate_iia(
    n_sources: int = 5,
    n_segments: int = 128,
    segment_length: int = 512,
    *,
    slope: float = 0.2,
    random_state: int | None = None,
) -> Simulation:
    """Simulate x(t) = C lrelu(A s(t) + 0.9 B x(t-1)), with orthogonal matrices.

    The sources are the innovations s, whose standard deviations change between segments.

    Parameters
    ----------
    %(sim_n_sources)s
    %(sim_segments)s
    slope : float
        The slope of the leaky ReLU below zero.
    %(sim_seed)s

    %(sim_returns)s
    """

    def recur(innovations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        a, b, c = ortho_group.rvs(n_sources, size=3, random_state=rng)
        x, previous = innovations @ a.T, np.zeros(n_sources)
        for row in x:
            z = row + 0.9 * b @ previous
            row[:] = previous = c @ np.maximum(z, slope * z)
        return x

    sizes = n_sources, n_segments, segment_length
    drawn = simulate_tcl(*sizes, std=(0.2, 2), mixing=recur, random_state=random_state)
    return replace(drawn, params={**drawn.params, "lags": 1})


@fill_doc
def simulate_snica(
    n_sources: int = 3,
    n_times: int = 100_000,
    *,
    stay: float = 0.99,
    mixing: Mixing = _NOISY_SHEET,
    random_state: int | None = None,
) -> Simulation:
    """Simulate sources that each switch between an oscillation and a quick return to a level.

    Parameters
    ----------
    %(sim_n_sources)s
    %(sim_n_times)s
    stay : float
        The probability of staying in a state from one sample to the next.
    %(sim_mixing)s
    %(sim_seed)s

    %(sim_returns)s
    """
    rng = np.random.default_rng(random_state)
    states = np.cumsum(rng.random((n_times, n_sources)) > stay, axis=0) % 2
    low, high = np.array(
        [[[0.6, 0.1, -1, 0.01], [0.1, 0.7, -3, 0.04]], [[0.8, 0.1, 1, 0.04], [0.1, 0.9, 3, 0.04]]]
    )
    laws = rng.uniform(low, high, (n_sources, 2, 4))[np.arange(n_sources), states]
    inertia, pull, level, variance = laws.transpose(2, 0, 1)
    sources = pull * level + np.sqrt(variance) * rng.normal(size=states.shape)
    for t in range(2, n_times):
        sources[t] += (1 + inertia[t] - pull[t]) * sources[t - 1] - inertia[t] * sources[t - 2]
    params = {"n_components": n_sources, "n_states": 2}
    return Simulation(mixing(sources, rng), sources, params, states)


def _white(distribution: str, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    if distribution == "gaussian":
        return rng.normal(size=shape)
    if distribution == "laplace":
        return rng.laplace(scale=np.sqrt(0.5), size=shape)
    raise ValueError(f"distribution must be 'gaussian' or 'laplace', got {distribution!r}.")
