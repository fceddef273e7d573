"""A linear decomposition into and out of the matrices of MNE's ICA."""

import warnings
from typing import Any, NamedTuple

import mne
import numpy as np
from scipy.linalg import null_space, orth

# What lies outside the maps' span by less than this share of a filter is rounding.
_ROUNDING = 1e-9


class Decomposition(NamedTuple):
    """Sources ``filters @ (x - mean)``, each of which adds its column of ``maps`` to channels."""

    filters: np.ndarray
    maps: np.ndarray
    mean: np.ndarray


def make_ica(parts: Decomposition, scale: np.ndarray, info: mne.Info) -> Any:
    """Give an ICA whose first components are ``parts``, on the channels of ``info``."""
    axes, unmixing = _square(parts.filters * scale, parts.maps / scale[:, None])
    ica, n = _fitted_ica(len(unmixing)), len(unmixing)
    ica.info = with_projectors(info, active=False)
    ica.ch_names = ica.info["ch_names"]
    ica.pre_whitener_, ica.pca_mean_ = scale[:, None].copy(), parts.mean / scale
    ica.pca_components_, ica.unmixing_matrix_ = axes, unmixing
    ica.mixing_matrix_ = np.linalg.inv(unmixing)
    ica.pca_explained_variance_ = np.pad((ica.mixing_matrix_**2).sum(axis=1), (0, len(axes) - n))
    return ica


def read_ica_parts(ica: Any) -> tuple[Decomposition, np.ndarray]:
    """Give an ICA's matrices in the channels' units, and the covariance of the data of its fit."""
    whitener = ica.pre_whitener_
    if whitener.shape[1] == 1:
        back = np.diag(whitener[:, 0])
        active = [proj for proj in ica.info["projs"] if proj["active"]]
        whitener = projection_matrix(ica.info, active) / whitener
    else:
        # The whitener of a noise covariance holds the projectors. Its scales span volts and tesla.
        back = np.linalg.pinv(whitener, 1e-14)
    filters = ica.unmixing_matrix_ @ ica.pca_components_[: ica.n_components_] @ whitener
    mean = np.zeros(len(back)) if ica.pca_mean_ is None else back @ ica.pca_mean_
    axes = back @ ica.pca_components_.T
    parts = Decomposition(filters, back @ ica.get_components(), mean)
    return parts, axes * ica.pca_explained_variance_ @ axes.T


def projection_matrix(info: mne.Info, projs: list[mne.Projection]) -> np.ndarray:
    """Give what these projectors do to the channels of ``info``, even if they were applied."""
    own = mne.Info({**mne.create_info(info["ch_names"], 1, "eeg"), "projs": projs})
    eye = np.eye(len(info["ch_names"]))
    probe = mne.EvokedArray(eye, with_projectors(own, active=False), verbose="error")
    return probe.apply_proj(verbose="error").data


def with_projectors(info: mne.Info, active: bool) -> mne.Info:
    """Give a copy in which all projectors count as applied, or as pending."""
    info = info.copy()
    for proj in info["projs"]:
        proj["active"] = active
    return info


def _square(filters: np.ndarray, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give orthonormal axes, one a row, and a square matrix that unmixes the leading ones.

    MNE takes the maps from that matrix's inverse, so filters and maps must span the same axes.
    Where the filters reach outside the maps' span, further components hold what they cancel there.
    """
    n_sources = len(filters)
    inside = orth(maps, _ROUNDING)
    reach = orth(filters.T, _ROUNDING)
    directions, sizes, _ = np.linalg.svd(reach - inside @ (inside.T @ reach), full_matrices=False)
    outside = directions[:, sizes > _ROUNDING]
    if n_sources + outside.shape[1] == 1:
        # MNE takes no fewer than two components.
        outside = null_space(inside.T)[:, :1]
    rank, n_further = inside.shape[1], outside.shape[1]
    basis = np.linalg.qr(np.hstack([inside, outside]), "complete")[0].T
    # A person in a group can have more sources than channels. The surplus gets empty axes.
    surplus = null_space(maps, _ROUNDING)
    used, empty = basis[: rank + n_further], np.zeros((n_sources - rank, len(basis)))
    further = np.eye(n_further, n_sources + n_further, rank) / np.linalg.norm(maps, axis=0).min()
    unmixing = np.vstack([np.hstack([filters @ used.T, surplus]), further])
    return np.vstack([used, empty, basis[len(used) :]]), unmixing


def _fitted_ica(n_components: int) -> Any:
    """Give an ICA with everything that a fit sets, from one iteration on noise."""
    noise = np.random.default_rng(0).laplace(size=(n_components, 4 * n_components))
    with mne.use_log_level("error"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        raw = mne.io.RawArray(noise, mne.create_info(n_components, 1, "eeg"))
        return mne.preprocessing.ICA(n_components, max_iter=1, rng=0).fit(raw)
