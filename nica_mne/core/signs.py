"""Find the sign of each channel that makes people's channels depend on each other alike.

Flipping channel i negates row and column i of every matrix of `couplings`. So the signs d that
best match one person to others maximise d' M d, where M sums the products of their entries.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from nica_mne.core.records import record
from nica_mne.core.stretches import Stretches, inside
from nica_mne.core.whitening import matrix_power

_LAGS, _N_WEIGHTINGS, _RIDGE = (1, 3, 9, 27), 8, 0.1
# More channels than this overlap so much that their correlations are enough.
_MOST_CHANNELS = 300
_ALIKE = 0.8
_N_BLOCKS, _CLEAR = 20, 3


@record
@dataclass(frozen=True, eq=False)
class Couplings:
    """What tells the signs of a person's channels, or the mean of that over a group.

    Attributes
    ----------
    pairs : ndarray, shape (n_matrices, n_channels, n_channels)
    skew : ndarray, shape (n_blocks, n_channels)
        In blocks of time. It alone tells all channels flipped from none.
    """

    pairs: np.ndarray
    skew: np.ndarray

    def flipped(self, signs: np.ndarray) -> "Couplings":
        """Give those of the channels multiplied by ``signs``."""
        return Couplings(self.pairs * np.outer(signs, signs).astype("f"), self.skew * signs)

    def plus(self, other: "Couplings", weight: float = 1) -> "Couplings":
        """Add another's."""
        return Couplings(self.pairs + weight * other.pairs, self.skew + weight * other.skew)


def couplings(stretches: Stretches) -> Couplings:
    """Measure the correlations of standardised channels, and what is left after removing them.

    Leakage correction leaves parcels uncorrelated. Their lagged correlations still tell the signs,
    and so does the way in which correlations change with the channels' power.
    """
    x, n = stretches.data, stretches.data.shape[1]
    pairs = [x.T @ x / len(x)]
    if n <= _MOST_CHANNELS:
        x = x @ matrix_power(pairs[0].astype(float) + _RIDGE * np.eye(n), -0.5).astype(np.float32)
    # All samples get one length, so that a few large ones do not decide.
    x = x / np.sqrt((x**2).mean(axis=1, keepdims=True) + 1e-12)
    if n <= _MOST_CHANNELS:
        for lag in _LAGS:
            later = inside(stretches.bounds, lag)
            pairs.append(x[later].T @ x[later - lag] / max(1, len(later)))
        powers = x**2 @ np.random.default_rng(0).normal(size=(n, _N_WEIGHTINGS)).astype(np.float32)
        for weight in ((powers - powers.mean(axis=0)) / (powers.std(axis=0) + 1e-12)).T:
            pairs.append((x.T * weight) @ x / len(x))
    skew = [(part * part * part).sum(axis=0) / len(x) for part in np.array_split(x, _N_BLOCKS)]
    return Couplings(np.array(pairs, np.float32), np.array(skew))


def match_signs(own: Couplings, others: Couplings, free: np.ndarray) -> np.ndarray:
    """Give the signs that make ``own`` most like ``others``. Only ``free`` channels may flip."""
    agreement = np.einsum("kij,kij->ij", own.pairs, others.pairs).astype(float)
    # The channels that may not flip act as one, the last.
    members = np.eye(free.sum() + (not free.all()))[np.where(free, free.cumsum() - 1, -1)]
    agreement = agreement if free.all() else members.T @ agreement @ members
    signs = members @ _best_signs(agreement + agreement.T)
    if not free.all():
        return signs * signs[~free][0]
    # Couplings are the same if all channels flip. Unless skewness tells, the fewer of them do.
    votes = own.skew @ (signs * others.skew.sum(axis=0))
    if abs(votes.mean()) > _CLEAR * votes.std() / np.sqrt(len(votes) - 1):
        return signs * np.sign(votes.mean())
    return signs if signs.sum() + signs[0] / 2 > 0 else -signs


def differ_by_signs(a: Couplings, b: Couplings, free: np.ndarray) -> bool:
    """Tell whether two sets of couplings are clearly the same but for some channels' signs."""
    apart = ~np.eye(len(free), dtype=bool)
    flipped = a.flipped(match_signs(a, b, free))
    before, after, other = (x.pairs[:, apart].ravel().astype(float) for x in (a, flipped, b))
    size = np.linalg.norm(before) * np.linalg.norm(other)
    return bool(after @ other > _ALIKE * size and before @ other < _ALIKE * (after @ other))


def align(people: Sequence[Couplings], free: np.ndarray) -> tuple[list[np.ndarray], Couplings]:
    """Give each person's signs, the first's all positive, and the sum of their couplings then."""
    signs, total = [np.ones(len(free))], people[0]
    for own in people[1:]:
        signs.append(match_signs(own, total, free))
        total = total.plus(own.flipped(signs[-1]))
    # The early ones were matched to few people, and are now matched to all the others.
    for i, own in enumerate(people if len(people) > 2 else ()):
        total = total.plus(own.flipped(signs[i]), -1)
        signs[i] = match_signs(own, total, free)
        total = total.plus(own.flipped(signs[i]))
    return [own * signs[0] for own in signs], total.flipped(signs[0])


def _best_signs(agreement: np.ndarray) -> np.ndarray:
    """Maximise d' M d: from the leading eigenvector, flip single signs while that gains."""
    n, agreement = len(agreement), agreement - np.diag(agreement.diagonal())
    # Scaled like this, weakly coupled channels have as much say as the others.
    scale = np.sqrt(np.abs(agreement).sum(axis=1) + 1e-30)
    leading = eigh(agreement / np.outer(scale, scale), subset_by_index=(n - 1, n - 1))[1][:, 0]
    signs = np.where(leading < 0, -1.0, 1.0)
    pull = agreement @ signs
    while (signs * pull)[worst := (signs * pull).argmin()] < -1e-12:
        signs[worst] *= -1
        pull += 2 * signs[worst] * agreement[worst]
    return signs
