"""Simulations whose mixing has a structure: post-nonlinear, sparse or causal; and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.stats import norm, ortho_group

from nica_mne.datasets.mixings import Mixing, leaky_rotations
from nica_mne.datasets.synthetic import Simulation, simulate_tcl
from nica_mne.docstrings import fill_doc


@dataclass(frozen=True, kw_only=True)
class SubspaceSimulation(Simulation):
    """A `Simulation` with ``subspaces``, the columns of ``sources`` that belong together."""

    subspaces: list[list[int]]


@dataclass(frozen=True, kw_only=True)
class SparseSimulation(Simulation):
    """A `Simulation` with ``support``, shape (n_channels, n_sources): what drives each channel."""

    support: np.ndarray


@dataclass(frozen=True, kw_only=True)
class CausalSimulation(Simulation):
    """A `Simulation` with ``cause``, the column of ``X`` that drives the other."""

    cause: int


@dataclass(frozen=True, kw_only=True)
class ClusterSimulation(Simulation):
    """A `Simulation` to fit on, with ``new`` data whose ``labels`` are their clusters.

    ``bayes_accuracy`` is what knowing the new sources and their distributions scores on them.
    """

    new: Simulation
    bayes_accuracy: float


@fill_doc
def simulate_pnl_isa(
    sizes: Sequence[int] = (3,) * 6,
    n_times: int = 100_000,
    *,
    n_channels: int | None = None,
    saturate: bool = True,
    random_state: int | None = None,
) -> SubspaceSimulation:
    """Simulate white subspaces of these ``sizes``, seen by sensors that each saturate.

    The subspaces are in turn points on a sphere, on a cube's faces and on a helix. They are
    mixed by orthonormal columns, and each channel z becomes c (a z + tanh(b z)) + d.

    Parameters
    ----------
    sizes : list of int
        The number of sources in each subspace.
    %(sim_n_times)s
    n_channels : int | None
        The number of channels; None gives one for each source.
    saturate : bool
        Whether each channel passes through a saturating curve.
    %(sim_seed)s

    Returns
    -------
    simulation : Simulation
        It also has ``subspaces``, the columns of ``sources`` that belong together.
    """
    rng, n = np.random.default_rng(random_state), sum(sizes)
    n_channels = n_channels or n
    if n_channels < n:
        raise ValueError(f"n_channels must be at least the {n} sources, got {n_channels}.")
    sources = np.hstack([_shape(i % 3, size, n_times, rng) for i, size in enumerate(sizes)])
    x = sources @ ortho_group.rvs(n_channels, random_state=rng)[:n] * np.sqrt(n_channels / n)
    if saturate:
        a, b, d = rng.uniform(0, [[0.5], [5.0], [2.0]], (3, n_channels))
        x = rng.choice([-1, 1], n_channels) * (a * x + np.tanh(b * x)) + d
    subspaces = [part.tolist() for part in np.split(np.arange(n), np.cumsum(sizes)[:-1])]
    params = {"n_components": n, "subspace_size": list(sizes)}
    return SubspaceSimulation(x, sources, params, subspaces=subspaces)


@fill_doc
def simulate_sparse(
    n_sources: int = 6, n_times: int = 10_000, *, random_state: int | None = None
) -> SparseSimulation:
    """Simulate white Gaussian sources on a ring, where each channel sees two neighbours.

    Parameters
    ----------
    %(sim_n_sources)s
    %(sim_n_times)s
    %(sim_seed)s

    Returns
    -------
    simulation : Simulation
        It also has ``support``, shape (n_channels, n_sources): what drives each channel.
    """
    rng = np.random.default_rng(random_state)
    sources = rng.normal(size=(n_times, n_sources))
    weights = rng.choice([-1, 1], n_sources) * rng.uniform(1.2, 1.6, n_sources)
    z = sources + weights * np.tanh(np.roll(sources, -1, axis=1) / 2)
    own = np.eye(n_sources, dtype=bool)
    return SparseSimulation(
        z + 0.5 * np.tanh(z), sources, {"n_components": n_sources}, support=own | np.roll(own, 1, 1)
    )


@fill_doc
def simulate_causal_pair(
    n_layers: int = 2,
    n_segments: int = 20,
    segment_length: int = 512,
    *,
    autocorrelation: float = 0.0,
    random_state: int | None = None,
) -> CausalSimulation:
    """Simulate a cause and its effect, in random order, from nonstationary Laplace disturbances.

    Each layer adds a share of the cause to the effect, with a leaky ReLU between layers.
    ``sources`` holds each column's own disturbance, AR(1) with this ``autocorrelation``.

    Parameters
    ----------
    n_layers : int
        The number of layers.
    %(sim_segments)s
    autocorrelation : float
        Of each disturbance, from one sample to the next.
    %(sim_seed)s

    Returns
    -------
    simulation : Simulation
        It also has ``cause``, the column of ``X`` that drives the other.
    """
    rng = np.random.default_rng(random_state)
    labels = np.repeat(np.arange(n_segments), segment_length)
    white = rng.laplace(scale=np.sqrt((1 - autocorrelation**2) / 2), size=(len(labels), 2))
    scales = rng.uniform(0.2, 2, (n_segments, 2))
    x = sources = lfilter([1], [1, -autocorrelation], white, axis=0) * scales[labels]
    for layer in range(n_layers):
        x = (np.maximum(x, 0.2 * x) if layer else x) @ [[1, rng.uniform(0.5, 1.5)], [0, 1]]
    order, params = rng.permutation(2), {"segment_length": segment_length}
    return CausalSimulation(x[:, order], sources[:, order], params, labels, cause=int(order[0]))


@fill_doc
def simulate_clusters(
    n_clusters: int = 4,
    n_new: int = 8000,
    *,
    n_sources: int = 5,
    mixing: Mixing = leaky_rotations(3),
    random_state: int | None = None,
) -> ClusterSimulation:
    """Simulate `simulate_tcl`'s data, and samples of unseen variance patterns in random order.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    n_new : int
        The number of samples to cluster.
    %(sim_n_sources)s
    %(sim_mixing)s
    %(sim_seed)s

    Returns
    -------
    simulation : Simulation
        It also has ``new``, the data to cluster, and ``bayes_accuracy``, the best possible on them.
    """
    rng = np.random.default_rng(random_state)
    old = simulate_tcl(n_sources, mixing=lambda x, _: x, random_state=int(rng.integers(2**31)))
    scales = rng.uniform(0.01, 3, (n_clusters, n_sources))
    labels = rng.integers(n_clusters, size=n_new)
    sources = scales[labels] * rng.normal(size=(n_new, n_sources))
    best = norm.logpdf(sources[:, None], scale=scales).sum(axis=2).argmax(axis=1)
    x = mixing(np.vstack([old.sources, sources]), rng)
    return ClusterSimulation(
        x[:-n_new],
        old.sources,
        old.params,
        old.labels,
        new=Simulation(x[-n_new:], sources, {"n_clusters": n_clusters}, labels),
        bayes_accuracy=float(np.mean(best == labels)),
    )


def _shape(kind: int, size: int, n_times: int, rng: np.random.Generator) -> np.ndarray:
    """Draw white points on a sphere (0), a cube's faces (1) or a helix (2); in 1-D, a line."""
    points = rng.uniform(-1, 1, (n_times, size))
    if size > 1 and kind == 0:
        points = rng.normal(size=points.shape)
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    elif size > 1 and kind == 1:
        points[np.arange(n_times), rng.integers(size, size=n_times)] = rng.choice([-1, 1], n_times)
    elif size > 1:
        turns, axis = rng.uniform(2, 4), np.arange(size - 1)
        points[:, 1:] = np.cos(np.pi * (turns * points[:, :1] * (1 + axis // 2) - axis % 2 / 2))
    points -= points.mean(axis=0)
    return points @ np.linalg.inv(np.linalg.cholesky(points.T @ points / n_times)).T
