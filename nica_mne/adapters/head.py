"""Carry MEG recorded at one head position to another."""

from dataclasses import dataclass
from functools import cached_property

import mne
import numpy as np
from scipy.stats import qmc

from nica_mne.adapters.layout import HEAD_CENTRE
from nica_mne.adapters.projectors import without
from nica_mne.core.records import record
from nica_mne.core.whitening import matrix_power, principal_axes

MEG_TYPES = ("mag", "grad")
STILL, FARTHEST = 0.0005, 0.05
"""The movements, in metres, under which nothing is done and beyond which nothing can be."""
_BRAIN_RADIUS, _SCALP_GAP, _LEAST_RADIUS = 0.085, 0.015, 0.03
_ITERATIONS = 4
# Beyond this ratio of their sensitivities, two types of channel cannot both be in SI units.
_MOST_UNEQUAL = 30
_MOST_SIGNALS, _MOST_CACHED = 128, 32


@record
@dataclass(frozen=True)
class Placement:
    """Where the MEG coils lay around the head.

    Attributes
    ----------
    dev_head_t : ndarray, shape (4, 4)
        From the device's frame to the head's.
    coils : ndarray, shape (n_meg, 12)
        Each coil's place (in metres) and its three axes in the device's frame, as MNE's ``loc``.
    """

    dev_head_t: np.ndarray
    coils: np.ndarray

    @classmethod
    def of(cls, info: mne.Info, rows: np.ndarray) -> "Placement | None":
        """Read it for these channels; None where it was not measured.

        MNE's readers then give no transform or the identity.
        """
        if not len(rows) or info["dev_head_t"] is None:
            return None
        channels, transform = info["chs"], np.array(info["dev_head_t"]["trans"])
        found = cls(transform, np.array([channels[row]["loc"] for row in rows.tolist()]))
        measured = np.abs(transform - np.eye(4)).max() > 1e-6 and np.isfinite(found.coils).all()
        return found if measured and found.coils[:, 3:].any(axis=1).all() else None

    @cached_property
    def places(self) -> np.ndarray:
        """The coils' places seen from the centre of the head, shape (n_meg, 3), in metres."""
        return self.coils[:, :3] @ self.dev_head_t[:3, :3].T + self.dev_head_t[:3, 3] - HEAD_CENTRE

    @property
    def key(self) -> bytes:
        """What equal placements share."""
        return self.dev_head_t.tobytes() + self.coils.tobytes()

    def distance(self, other: "Placement") -> float:
        """Give the mean distance in metres between a coil's two places around the head."""
        return float(np.linalg.norm(self.places - other.places, axis=1).mean())


@record
@dataclass(frozen=True)
class Head:
    """The head position of a fit, and the fields that were seen there.

    Attributes
    ----------
    placement : Placement
    noise : ndarray, shape (n_meg,)
        The standard deviation of the sensor noise, shared by all channels of a type.
    signals : ndarray, shape (n_meg, n_signals)
        The principal components above that noise, scaled to their size in units of it.
    """

    placement: Placement
    noise: np.ndarray
    signals: np.ndarray

    @classmethod
    def of(cls, placement: Placement, covariance: np.ndarray, types: np.ndarray) -> "Head":
        """Split the MEG channels' covariance into signals and noise."""
        noise = np.empty(len(types))
        for kind in set(types):
            own = types == kind
            noise[own] = np.sqrt(_noise_variance(covariance[np.ix_(own, own)]))
        variances, axes = principal_axes(covariance / np.outer(noise, noise))
        n_signals = min(_MOST_SIGNALS, int((variances > 1.5).sum()))
        signals = axes[:n_signals].T * np.sqrt(variances[:n_signals] - 1)
        return cls(placement, noise, signals.astype(np.float32))

    @cached_property
    def _maps(self) -> dict[bytes, np.ndarray]:
        return {}

    def knows(self, new: Placement) -> bool:
        """Tell whether the map from this placement has been made before."""
        return new.key in self._maps

    def map_from(
        self, new: Placement, info: mne.Info, rows: np.ndarray, projected: np.ndarray
    ) -> np.ndarray:
        """Give the invertible matrix that takes ``info``'s channels ``rows`` to the fit's position.

        The columns of ``projected`` are directions that projectors remove at both positions.
        """
        if (key := new.key) not in self._maps:
            if len(self._maps) == _MOST_CACHED:
                self._maps.clear()
            signals = self.signals.astype(float)
            fields = self.noise[:, None] * self._moved_signals(new, info, rows, projected)
            moved = without(projected, fields) / self.noise[:, None]
            self._maps[key] = _undo(signals, moved) * self.noise[:, None] / self.noise
        return self._maps[key]

    def _moved_signals(
        self, new: Placement, info: mne.Info, rows: np.ndarray, projected: np.ndarray
    ) -> np.ndarray:
        """Give ``signals`` as they would be seen at ``new``: dipoles move, and the room stays."""
        old, noise, types = self.placement, self.noise[:, None], info.get_channel_types(rows)
        points = _brain_points(old, new)
        before, after = (_lead_field(at, info, rows, points) / noise for at in (old, new))
        groups = [np.array(types) == kind for kind in sorted(set(types))]
        room = [own[:, None] * _room_fields(old.coils, types[own.argmax()]) for own in groups]
        fixed, moved = np.hstack([*room, projected]) / noise, self.signals.astype(float)
        sensitivities = [before[own].std() for own in groups]
        if max(sensitivities) < _MOST_UNEQUAL * min(sensitivities):
            groups = [np.ones(len(rows), bool)]
        for own in groups:
            moved[own] += (after - before)[own] @ _dipoles(moved[own], before[own], fixed[own])
        return moved


def most_central(placements: list[Placement], weights: list[int]) -> Placement:
    """Give the placement from which the others, by weight, lie least far."""
    return min(placements, key=lambda a: np.dot(weights, [a.distance(b) for b in placements]))


def _noise_variance(covariance: np.ndarray) -> float:
    """Take the variance in a direction too weak to hold fields of the brain, which fill some 60."""
    variances, n = principal_axes(covariance)[0], len(covariance)
    weak = min(max(60, n // 2), int(0.9 * n))
    return float(variances[weak] if weak < len(variances) else 0.1 * variances[-1])


def _undo(signals: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """Give the map that best restores ``signals`` from ``moved``, both seen in unit noise.

    It is the best of the maps that also restore the covariance. Plain least squares would shrink
    weak directions, and a method would take that for a change of variance between runs.
    """
    eye = np.eye(len(signals))
    before, after = (x @ x.T + eye for x in (signals, moved))
    whiten = matrix_power(after, -0.5)
    # The small share of noise settles the directions that hold no signal: they stay in place.
    left, _, right = np.linalg.svd(
        matrix_power(before, -0.5) @ (signals @ moved.T + 0.05 * eye) @ whiten
    )
    return matrix_power(before, 0.5) @ left @ right @ whiten


def _brain_points(old: Placement, new: Placement) -> np.ndarray:
    """Fill a sphere that holds brain and eyes, and keeps clear of the sensors, with 520 points."""
    nearest = min(np.linalg.norm(placement.places, axis=1).min() for placement in (old, new))
    if (radius := min(_BRAIN_RADIUS, nearest - _SCALP_GAP)) < _LEAST_RADIUS:
        raise ValueError(
            f"The head position cannot be corrected: info['dev_head_t'] puts an MEG sensor "
            f"{1000 * nearest:.0f} mm from the centre of the head. Check the coregistration."
        )
    cube = 2 * qmc.Halton(3, scramble=False).random(1000) - 1
    return HEAD_CENTRE + radius * cube[np.linalg.norm(cube, axis=1) < 1]


def _dipoles(signals: np.ndarray, fields: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Estimate the dipole moments behind each signal, leaving out what ``fixed`` fields explain.

    The variance at each point is learnt from the signals, by steps of type-II maximum likelihood
    (as in Champagne). All is in units of the noise, with three columns of ``fields`` a point.
    """
    power = (signals**2).sum() + len(signals)
    fixed = fixed / (np.linalg.norm(fixed, axis=0) + 1e-300)
    others = power * fixed @ fixed.T + np.eye(len(signals))
    variances = np.full(fields.shape[1], power / (fields**2).sum())
    for step in range(_ITERATIONS + 1):
        filters = np.linalg.inv(fields * variances @ fields.T + others) @ fields
        seen = filters.T @ signals
        if step < _ITERATIONS:
            found = (seen**2).sum(axis=1) + (filters**2).sum(axis=0)
            expected = (filters * fields).sum(axis=0).reshape(-1, 3).sum(axis=1)
            variances *= np.sqrt(found.reshape(-1, 3).sum(axis=1) / (expected + 1e-300)).repeat(3)
    return variances[:, None] * seen


def _room_fields(coils: np.ndarray, kind: str) -> np.ndarray:
    """Give the coils' responses to uniform fields and uniform gradients, one a column."""
    places, across, normals = coils[:, :3], coils[:, 3:6], coils[:, 9:]
    pairs = normals[:, :, None] * (across if kind == "grad" else places)[:, None]
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = (pairs + pairs.transpose(0, 2, 1)).transpose(1, 2, 0)
    gradients = np.column_stack([xy, xz, yz, xx - yy, yy - zz])
    return gradients if kind == "grad" else np.hstack([normals, gradients])


def _lead_field(
    placement: Placement, info: mne.Info, rows: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Give the fields of dipoles in a sphere, with CTF's compensation where it is in force."""
    with mne.use_log_level("error"):
        compensated = bool(info.compensation_grade and info["comps"])
        references = mne.pick_types(info, meg=False, ref_meg=compensated, exclude=())
        own = mne.pick_info(info, np.concatenate([rows, references]).astype(int))
        own["bads"] = []
        own["dev_head_t"] = mne.transforms.Transform("meg", "head", placement.dev_head_t)
        for channel, coil in zip(own["chs"], placement.coils, strict=False):
            channel["loc"] = coil
        space = mne.setup_volume_source_space(pos={"rr": points, "nn": np.ones_like(points)})
        sphere = mne.make_sphere_model(HEAD_CENTRE, head_radius=None)
        forward = mne.make_forward_solution(
            own, None, space, sphere, eeg=False, ignore_ref=not compensated
        )
    return forward["sol"]["data"]
