"""Source estimates as recordings: a ``misc`` channel for each vertex."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import mne
import numpy as np

KINDS = {
    "surface": mne.SourceEstimate,
    "volume": mne.VolSourceEstimate,
    "mixed": mne.MixedSourceEstimate,
}
_VECTORS = (mne.VectorSourceEstimate, mne.VolVectorSourceEstimate, mne.MixedVectorSourceEstimate)
ESTIMATES = (*KINDS.values(), *_VECTORS)
SOURCE_SPACE = "Source-space time courses"
"""The description by which a recording's ``misc`` channels are known to be its data."""
MOST_VERTICES = 1200
"""Of more vertices this many are read. They are mixtures of some 300 sensors at most."""


def as_raw(estimate: Any) -> mne.io.BaseRaw:
    """Wrap the vertices of `read_rows`."""
    rows, names = read_rows(estimate)
    # A rate that was stored as a time step comes back with rounding in its last digits.
    sfreq = float(f"{estimate.sfreq:.6g}")
    data = estimate.data if len(rows) == len(estimate.data) else estimate.data[rows]
    info, first = _info(tuple(names), sfreq), round(estimate.tmin * sfreq)
    raw = mne.io.RawArray(data, info, first, verbose="error")
    if estimate.subject:
        raw.info["subject_info"] = {"his_id": estimate.subject}
    return raw


def kind_of(estimate: Any) -> str:
    """Name an estimate's class among `KINDS`."""
    if isinstance(estimate, _VECTORS):
        raise TypeError(
            "A vector source estimate has three values a vertex. Take one with "
            "stc.project('pca')[0], or make it with pick_ori='normal' or 'max-power'."
        )
    return next(kind for kind, cls in KINDS.items() if isinstance(estimate, cls))


def read_rows(estimate: Any) -> tuple[np.ndarray, list[str]]:
    """Choose the rows to read, which depend on their number alone, and name them."""
    names = vertex_names(kind_of(estimate), estimate.vertices)
    rows = np.sort(np.random.default_rng(0).permutation(len(names))[:MOST_VERTICES])
    return rows, [names[row] for row in rows]


def vertex_names(kind: str, vertices: Sequence[np.ndarray]) -> list[str]:
    """Name vertices as "lh 12", "rh 3" and "vol0 7"."""
    parts = [
        *(() if kind == "volume" else ("lh", "rh")),
        *(f"vol{i}" for i in range(len(vertices))),
    ]
    return [
        f"{part} {vertex}" for part, own in zip(parts, vertices, strict=False) for vertex in own
    ]


def check_estimates(estimates: Sequence[Any]) -> None:
    """Refuse estimates on different vertices, and activity that the rows to read would miss."""
    first = estimates[0]
    for number, other in enumerate(estimates, 1):
        if len(other.vertices) != len(first.vertices) or not all(
            map(np.array_equal, other.vertices, first.vertices)
        ):
            raise ValueError(
                f"Source estimate {number} has other vertices than the first. Morph all to one "
                "source space with mne.compute_source_morph, or use parcels."
            )
    if len(first.data) > MOST_VERTICES:
        power = first.data[:, :: 1 + len(first.times) // 500].var(axis=1)
        if power.sum() ** 2 < 20 * len(power) / MOST_VERTICES * (power**2).sum():
            raise ValueError(
                f"The activity lies in few of the {len(power)} vertices, and only {MOST_VERTICES} "
                "are read. Keep the active ones, as with stc.in_label, or use parcels."
            )


@lru_cache(4)
def _info(names: tuple[str, ...], sfreq: float) -> mne.Info:
    info = mne.create_info(list(names), sfreq, "misc")
    info["description"] = SOURCE_SPACE
    return info
