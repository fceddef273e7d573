"""A class-balanced linear SVM and ridge regression, quick enough to be fitted thousands of times.

They have the solutions of scikit-learn's ``LinearSVC`` and ``Ridge``. Those spend most of their
time checking and converting such small inputs; benchmarks/svm.py measures the gain.
"""

from functools import lru_cache

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from nica_mne.core.compiled import kernel

# The passes over the trials grow with C times a trial's squared length. Beyond this, which only
# a C of the user's reaches, scikit-learn's Newton steps are faster.
_MOST_STRENGTH = 30
_TOLERANCE, _MOST_PASSES, _N_ORDERS = 1e-3, 2000, 16


def classify(x: np.ndarray, labels: np.ndarray, n_classes: int, C: float) -> np.ndarray:
    """Set each class against the rest; give weights of shape (n_features + 1, n_classes).

    The last row holds the intercepts. A class with no trials is never predicted.
    """
    counts = np.bincount(labels, minlength=n_classes)
    present = np.flatnonzero(counts)
    costs = C * len(labels) / (len(present) * counts[labels])
    weights = np.zeros((x.shape[1] + 1, n_classes), np.float32)
    weights[-1, counts == 0] = -1e6
    if len(present) < 2:
        return weights
    if _is_stiff(x, C):
        svm = LinearSVC(C=C, dual=False, tol=1e-6, max_iter=10**4).fit(
            x, labels, sample_weight=costs / C
        )
        found = np.column_stack([svm.coef_, svm.intercept_])
    else:
        signs = np.where(labels == present[int(len(present) == 2) :, None], 1.0, -1.0)
        found = np.array([_descend(x, own, costs, True, _orders(len(x))) for own in signs])
    weights[:, present] = (np.vstack([-found, found]) if len(present) == 2 else found).T
    return weights


def regress(x: np.ndarray, y: np.ndarray, C: float) -> np.ndarray:
    """Give the weights of ridge regression with ``alpha = 1 / (2 * C)``, for centred data."""
    if _is_stiff(x, C):
        return Ridge(0.5 / C, fit_intercept=False).fit(x.astype(float), y).coef_
    size = y.std() or 1.0
    return size * _descend(x, y / size, np.full(len(x), C), False, _orders(len(x)))[:-1]


def _is_stiff(x: np.ndarray, C: float) -> bool:
    return bool(C * (1 + np.vdot(x, x) / len(x)) > _MOST_STRENGTH)


@lru_cache(32)
def _orders(n_trials: int) -> np.ndarray:
    """Give fixed shuffles of the trials: visited in order of time, they would converge slowly."""
    return np.random.default_rng(0).permuted(np.tile(np.arange(n_trials), (_N_ORDERS, 1)), axis=1)


@kernel(fastmath=True)
def _descend(
    x: np.ndarray, y: np.ndarray, costs: np.ndarray, hinge: bool, orders: np.ndarray
) -> np.ndarray:
    """Minimise half the weights' squared norm plus the costs times the squared (hinge) errors.

    This is coordinate descent on the dual. The last weight is the intercept.
    """
    n_trials, width = x.shape
    weights, intercept = np.zeros(width + 1, np.float32), 0.0
    duals, curvatures = np.zeros(n_trials), np.zeros(n_trials)
    for i in range(n_trials):
        length = np.float32(1)
        for j in range(width):
            length += x[i, j] * x[i, j]
        curvatures[i] = length + 0.5 / costs[i]
    for number in range(_MOST_PASSES):
        largest = 0.0
        for i in orders[number % _N_ORDERS]:
            output = np.float32(0)
            for j in range(width):
                output += weights[j] * x[i, j]
            step = (y[i] - output - intercept - 0.5 * duals[i] / costs[i]) / curvatures[i]
            if hinge and (duals[i] + step) * y[i] < 0:
                step = -duals[i]
            if step != 0:
                duals[i] += step
                intercept += step
                largest, change = max(largest, abs(step) * curvatures[i]), np.float32(step)
                for j in range(width):
                    weights[j] += change * x[i, j]
        if largest < _TOLERANCE:
            break
    weights[width] = intercept
    return weights
