"""The Darmois construction: independent outputs from any distribution at all."""

import warnings

import numpy as np
from scipy.special import ndtr, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

_MOST_GAUSSIANS = 24


def fit_density(x: np.ndarray, rng: np.random.Generator) -> GaussianMixture:
    """Fit as many Gaussians to standardised samples as they support, at 20 for each parameter."""
    n = x.shape[1]
    n_gaussians = int(np.clip(len(x) // (10 * (n + 1) * (n + 2)), 1, _MOST_GAUSSIANS))
    density = GaussianMixture(n_gaussians, tol=1e-4, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return density.fit(x)


def conditional_cdfs(density: GaussianMixture, x: np.ndarray) -> np.ndarray:
    """Give P(X_i <= x_i | x_1, ..., x_(i-1)) for each column i, in closed form."""
    factors = np.linalg.cholesky(density.covariances_)
    # Under each Gaussian, the scaled errors of predicting a column from those before.
    errors = (x - density.means_[:, None]) @ np.linalg.inv(factors).mT
    logs = -(errors**2) / 2 - np.log(factors.diagonal(axis1=1, axis2=2))[:, None]
    posterior = softmax(
        np.log(density.weights_)[:, None, None] + logs.cumsum(axis=2) - logs, axis=0
    )
    return (posterior * ndtr(errors)).sum(axis=0)
