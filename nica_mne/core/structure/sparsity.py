"""How sparse a mixing is, and the rotations that make a linear one sparsest."""

from typing import Any

import numpy as np

# The cost of a share grows like the share up to the knee, and like its logarithm beyond, so that
# it removes weak links without bending strong ones.
_KNEE, _SMOOTH = 0.2, 0.01
SUPPORT = 0.1
"""The share from which a source counts as driving a channel."""
_SAME, _N_ROUNDS = 0.9, 3


def shares(jacobians: Any) -> Any:
    """Give each source's root-mean-square share of each channel's gradient.

    ``jacobians``, an array or a tensor, has shape (..., n_samples, n_channels, n_sources). Shares
    do not change when a channel is rescaled or bent.
    """
    squares = jacobians * jacobians
    return ((squares / (squares.sum(-1)[..., None] + 1e-12)).mean(-3) + _SMOOTH**2) ** 0.5


def cost(shares: Any, weights: Any, log1p: Any = np.log1p) -> Any:
    """Give the penalty on (..., n_channels, n_sources) shares, with these channel ``weights``."""
    return _KNEE * log1p(shares / _KNEE).sum(-1) @ weights


def channel_weights(loadings: np.ndarray) -> np.ndarray:
    """Weigh standardised channels by how much the components explain, to 1 for each component."""
    explained = (loadings**2).sum(axis=1)
    return explained * loadings.shape[1] / explained.sum()


def is_structurally_sparse(support: np.ndarray) -> bool:
    """Tell whether no source's channels are all driven by one other source.

    This is the condition for identifiability in Zheng, Ng & Zhang (2022). There must also be more
    absent links than a rotation can remove from any mixing.
    """
    beyond, n = support.T.astype(int) @ ~support, support.shape[1]
    return bool((beyond + np.eye(n) > 0).all() and (~support).sum() > n * (n - 1) / 2)


def sparse_rotations(
    loadings: np.ndarray, n_starts: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Find distinct rotations R that make ``loadings @ R`` sparse; give their costs, best first.

    The cost has many local minima, and the true one's basin can be small. So many starts descend
    side by side, and then the best ones again with a few of their columns stirred.
    """
    n, weights = loadings.shape[1], channel_weights(loadings)
    rows = (loadings / (np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-12)).astype(np.float32)
    best, costs = np.empty((0, n, n)), np.empty(0)
    starts = np.linalg.qr(rng.normal(size=(n_starts, n, n)))[0]
    for _ in range(_N_ROUNDS):
        best = np.concatenate([best, _descend(rows, weights.astype(np.float32), starts)])
        costs = cost(shares((rows @ best)[:, None]), weights)
        kept = _distinct(best, costs, max(1, n_starts // 16))
        best, costs = best[kept], costs[kept]
        stirred = rng.random((n_starts, n)) < min(0.6, 5 / n)
        noise = rng.normal(size=starts.shape) * stirred[:, None] * stirred[..., None]
        starts = best[np.arange(n_starts) % len(best)] @ np.linalg.qr(np.eye(n) + noise)[0]
    return best, costs


def _descend(rows: np.ndarray, weights: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Follow the gradient among rotations, while the cost's smoothing is taken away."""
    rotations = rotations.astype(np.float32)
    for smooth in np.geomspace(0.1, _SMOOTH, 250).tolist():
        turned = rows @ rotations
        size = np.sqrt(turned * turned + smooth**2)
        gradient = turned.mT @ (weights[:, None] * turned / (size + size * size / _KNEE))
        turn = 1.5 * smooth * (gradient - gradient.mT)
        # A Newton-Schulz step restores orthogonality, but only after a small turn.
        rotations -= rotations @ turn / np.linalg.norm(turn, axis=(1, 2), keepdims=True).clip(1)
        rotations = 1.5 * rotations - 0.5 * rotations @ rotations.mT @ rotations
    left, _, right = np.linalg.svd(rotations.astype(np.float64))
    return left @ right


def _distinct(rotations: np.ndarray, costs: np.ndarray, most: int) -> list[int]:
    """List the cheapest rotations that differ by more than the order and signs of columns."""
    kept: list[int] = []
    left = np.argsort(costs, kind="stable")
    while len(left) and len(kept) < most:
        kept.append(int(left[0]))
        likeness = np.abs(rotations[left].mT @ rotations[left[0]]).max(axis=2).min(axis=1)
        left = left[likeness < _SAME]
    return kept
