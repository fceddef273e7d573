"""Cells of time and frequency, against explicit cosines and covariances."""

import numpy as np
import pytest

from nica_mne.core.cells import Cells
from nica_mne.core.diagonalise import diagonalise, diagonalise_cells
from nica_mne.core.evidence import chunk_means, stands_out
from nica_mne.core.metrics import amari_index
from nica_mne.core.surrogates import share_one_spectrum

EDGES = np.array([0.05, 0.2, 0.45])


def cosine_transform(x):
    n = len(x)
    basis = np.cos(np.pi * np.arange(n)[:, None] * (np.arange(n) + 0.5) / n) * np.sqrt(2 / n)
    return basis @ x, (np.arange(n) + 0.5) / (2 * n)


@pytest.mark.parametrize("seed", range(5))
def test_cells_hold_each_parts_own_coefficients_and_nothing_from_a_gap(seed):
    rng = np.random.default_rng(seed)
    sizes, gaps = rng.choice([12, 20, 25], 8), rng.integers(1, 5, 8)
    parts = np.cumsum(sizes + gaps)[:, None] - np.c_[sizes, 0 * sizes]
    data = np.full((parts[-1, 1], 3), np.nan, np.float32)
    for start, stop in parts:
        data[start:stop] = rng.normal(size=(stop - start, 3))
    people = np.repeat([2, 5], 4)
    cells = Cells.of(data, parts, people, EDGES)
    part, band = cells.labels
    for person in (2, 5):
        for b in range(2):
            transforms = [cosine_transform(data[slice(*own)]) for own in parts[people == person]]
            true = np.vstack([x[(EDGES[b] <= f) & (f < EDGES[b + 1])] for x, f in transforms])
            found = cells.values[(people[part] == person) & (band == b)]
            np.testing.assert_allclose(found, true / np.sqrt(np.mean(true**2)), atol=1e-4)


def test_diagonalising_cells_equals_diagonalising_their_covariances():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 80, 4)) * rng.uniform(0.3, 2, (30, 1, 4))
    x = (x.reshape(-1, 4) @ rng.normal(size=(4, 4))).astype(np.float32)
    parts = 80 * np.arange(30)[:, None] + [0, 80]
    cells = Cells.of(x, parts, np.zeros(30, int), EDGES)
    covariances = np.array([np.cov(np.r_[y, -y].T, ddof=0) for y in cells_of(cells)])
    start = np.linalg.inv(np.linalg.cholesky(covariances.mean(axis=0)))
    explicit = diagonalise(covariances, cells.counts.ravel(), start, 0)
    found = diagonalise_cells(cells, start, 0, np.ones(2))
    assert amari_index(found, np.linalg.inv(explicit)) < 1e-3


def cells_of(cells):
    return [cells.values[start:stop] for start, stop in cells.bounds]


def test_the_surrogate_keeps_the_covariance_and_evens_out_the_spectra():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(20_001, 2))
    x = np.c_[noise[1:, 0] + noise[:-1, 0], noise[1:, 1]] @ [[1, 0.1], [0.2, 3]]
    y = share_one_spectrum(x.astype(np.float32), rng)
    np.testing.assert_allclose(np.cov(y.T), np.cov(x.T), rtol=0.05, atol=0.1)
    lagged = np.linalg.solve(y.T @ y, y[1:].T @ y[:-1])
    np.testing.assert_allclose(lagged, 0.25 * np.eye(2), atol=0.05)


def test_one_column_stands_out_among_many_but_noise_does_not():
    gains = np.random.default_rng(0).normal(size=(200, 300, 40))
    assert sum(stands_out(chunk_means(own)) for own in gains) <= 1
    gains[:, :, 7] += 0.6
    assert all(stands_out(chunk_means(own)) for own in gains)
