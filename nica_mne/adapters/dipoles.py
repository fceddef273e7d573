"""How well one current dipole explains each component's map."""

import mne
import numpy as np
from mne.io.constants import FIFF
from scipy.linalg import orth

_GRID_MM = 7.0
# A dipole has six parameters, so it explains any map on hardly more channels than that.
_LEAST_CHANNELS = 8
_USUAL_CENTRE, _USUAL_RADIUS = (0.0, 0.0, 0.04), 0.09


def dipole_goodness(maps: np.ndarray, info: mne.Info) -> np.ndarray:
    """Give the share of each map's variance that the best single dipole explains.

    The dipole has any orientation, and lies on a 7 mm grid in a sphere: MNE's layered one for
    EEG. The result is the same under every EEG reference, and ignores the directions that
    projectors remove. Each type of sensor has the same weight. A compact source in the brain
    usually gives more than 0.9 (Delorme et al. 2012, "Independent EEG sources are dipolar").

    Parameters
    ----------
    maps : ndarray, shape (n_components, n_channels)
        Each component's field at the channels of ``info``, in their own units.
    info : Info
        Only its good EEG and MEG channels that have a position are used.

    Returns
    -------
    goodness : ndarray, shape (n_components,)
        From 0 to 1. All are NaN if fewer than eight channels have a position.
    """
    if maps.shape[1] != info["nchan"]:
        raise ValueError(f"The maps have {maps.shape[1]} channels, but info has {info['nchan']}.")
    picks = _placed_channels(info, maps)
    if len(picks) < _LEAST_CHANNELS:
        return np.full(len(maps), np.nan)
    with mne.use_log_level("error"):
        fields = _lead_fields(info, picks)
    types = np.array(info.get_channel_types(picks))
    scale = np.empty(len(picks))
    for kind in set(types):
        scale[types == kind] = np.sqrt(np.mean(fields[types == kind] ** 2))
    removed = orth(_removed_directions(info, picks, scale))
    fields, maps = (x / scale[:, None] for x in (fields, maps[:, picks].T))
    fields, maps = (x - removed @ (removed.T @ x) for x in (fields, maps))
    by_place = fields.T.reshape(-1, 3, len(picks))
    # MEG does not see a radial dipole, so a place may span only two directions.
    inverse = np.linalg.pinv(by_place @ by_place.mT, rcond=1e-8, hermitian=True)
    overlap = (fields.T @ maps).reshape(len(by_place), 3, -1)
    explained = (overlap * (inverse @ overlap)).sum(axis=1).max(axis=0)
    return explained / np.maximum((maps**2).sum(axis=0), np.finfo(float).tiny)


def _placed_channels(info: mne.Info, maps: np.ndarray) -> np.ndarray:
    """List the good channels whose place on or around the head is known."""
    meg = info["dev_head_t"] is not None
    picks = mne.pick_types(info, meg=meg, eeg=True, ref_meg=False, exclude="bads")
    places = _places(info, picks)
    known = np.isfinite(places).all(axis=1) & places.any(axis=1)
    return picks[known & np.isfinite(maps[:, picks]).all(axis=0)]


def _places(info: mne.Info, picks: np.ndarray) -> np.ndarray:
    return np.array([info["chs"][i]["loc"][:3] for i in picks]).reshape(-1, 3)


def _lead_fields(info: mne.Info, picks: np.ndarray) -> np.ndarray:
    """Give the fields of three dipoles at each place, shape (len(picks), 3 * n_places)."""
    is_eeg = np.array(info.get_channel_types(picks)) == "eeg"
    shape = [p["r"] for p in info["dig"] or [] if p["kind"] == FIFF.FIFFV_POINT_EXTRA]
    centre, radius = _fit_sphere(np.vstack([_places(info, picks[is_eeg]), *shape]))
    sphere = mne.make_sphere_model(centre, radius if is_eeg.any() else None)
    space = mne.setup_volume_source_space(pos=_GRID_MM, sphere=(*centre, 0.9 * radius), mindist=0)
    references = mne.pick_types(info, ref_meg=True, exclude=()) if info.compensation_grade else []
    own = mne.pick_info(info, np.union1d(picks, references).astype(int))
    solution = mne.make_forward_solution(
        own, None, space, sphere, meg=not all(is_eeg), eeg=any(is_eeg), ignore_ref=not own["comps"]
    )["sol"]
    return solution["data"][[solution["row_names"].index(info.ch_names[i]) for i in picks]]


def _fit_sphere(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit a sphere to points on the scalp; take a usual head if they do not outline one."""
    points = points[(points[:, 2] > 0) | (points[:, 1] < 0)]  # The face is no part of it.
    if len(points) >= _LEAST_CHANNELS:
        design = np.column_stack([2 * points, np.ones(len(points))])
        centre = np.linalg.lstsq(design, (points**2).sum(axis=1))[0][:3]
        radius = float(np.linalg.norm(points - centre, axis=1).mean())
        if np.linalg.norm(centre - _USUAL_CENTRE) < radius / 2:
            return centre, radius
    return np.array(_USUAL_CENTRE), _USUAL_RADIUS


def _removed_directions(info: mne.Info, picks: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Give the EEG's common level and the projectors' vectors as scaled unit columns."""
    names = [info.ch_names[i] for i in picks]
    rows = [np.array(info.get_channel_types(picks)) == "eeg"]
    for projector in info["projs"]:
        for vector in projector["data"]["data"]:
            weights = dict(zip(projector["data"]["col_names"], vector, strict=True))
            rows.append(np.array([weights.get(name, 0.0) for name in names]))
    columns = np.array(rows, float).T / scale[:, None]
    return columns / np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny)
