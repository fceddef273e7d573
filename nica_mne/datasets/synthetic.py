"""The simulations of the nonlinear ICA papers, with their true sources."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.signal import lfilter

from nica_mne.core.metrics import amari_index as amari_index
from nica_mne.core.metrics import mcc as mcc
from nica_mne.datasets.mixings import Mixing, leaky_layers, leaky_rotations


@dataclass(frozen=True)
class Simulation:
    """Simulated data and the truth behind it.

    Attributes
    ----------
    X : ndarray, shape (n_times, n_channels)
    sources : ndarray, shape (n_times, n_sources)
    params : dict
        The estimator arguments that describe the problem, such as ``segment_length``.
    labels : ndarray, shape (n_times,) | None
        Each sample's segment or hidden state.
    """

    X: np.ndarray
    sources: np.ndarray
    params: dict[str, Any]
    labels: np.ndarray | None = None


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
    """Simulate sources whose standard deviation is drawn anew, from ``std``, in each segment."""
    rng = np.random.default_rng(random_state)
    labels = np.repeat(np.arange(n_segments), segment_length)
    sources = _white(distribution, (len(labels), n_sources), rng)
    sources *= rng.uniform(*std, (n_segments, n_sources))[labels]
    params = {"n_components": n_sources, "segment_length": segment_length}
    return Simulation(mixing(sources, rng), sources, params, labels)


def simulate_pcl(
    n_sources: int = 20,
    n_times: int = 2**18,
    *,
    coefficient: float | np.ndarray = 0.7,
    distribution: Literal["gaussian", "laplace"] = "laplace",
    mixing: Mixing = leaky_layers(3),
    random_state: int | None = None,
) -> Simulation:
    """Simulate AR(1) sources of unit variance, with one ``coefficient`` or one a source."""
    rng = np.random.default_rng(random_state)
    innovations = _white(distribution, (n_sources, n_times), rng)
    pairs = zip(np.broadcast_to(coefficient, n_sources), innovations, strict=True)
    sources = np.column_stack([lfilter([np.sqrt(1 - a**2)], [1, -a], e) for a, e in pairs])
    return Simulation(mixing(sources, rng), sources, {"n_components": n_sources, "lags": 1})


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


_tcl_20 = partial(simulate_tcl, 20, 256, 512, distribution="laplace", std=(0.0, 1.0))

PROBLEMS: dict[str, Callable[..., Simulation]] = {
    "tcl-5-L4": simulate_tcl,
    "tcl-20-L3": partial(_tcl_20, mixing=leaky_layers(3)),
    "tcl-20-L5": partial(_tcl_20, mixing=leaky_layers(5)),
    "pcl-20-L3": simulate_pcl,
    "hmm-means": partial(simulate_hmm, kind="means", mixing=leaky_layers(4, 0.1, bias=True)),
    "hmm-power": simulate_hmm,
}


def make_problem(name: str, random_state: int | None = None) -> Simulation:
    """Simulate one of the named benchmark problems in ``PROBLEMS``."""
    if name not in PROBLEMS:
        raise ValueError(f"name must be one of {', '.join(PROBLEMS)}; got {name!r}.")
    return PROBLEMS[name](random_state=random_state)


def _white(distribution: str, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    if distribution == "gaussian":
        return rng.normal(size=shape)
    if distribution == "laplace":
        return rng.laplace(scale=np.sqrt(0.5), size=shape)
    raise ValueError(f"distribution must be 'gaussian' or 'laplace', got {distribution!r}.")
