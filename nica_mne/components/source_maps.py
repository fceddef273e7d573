"""The maps of a model of source estimates or parcels, as a source estimate."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.channels import listed, on_channels
from nica_mne.adapters.estimates import KINDS, MOST_VERTICES, kind_of, vertex_names
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.source_space import label_names
from nica_mne.components.maps import component_maps
from nica_mne.core.records import record
from nica_mne.core.stretches import indices
from nica_mne.unmixing.unmixing import Unmixing


@record
@dataclass(frozen=True, eq=False)
class SourceSpace:
    """The vertices of a fit's source estimates.

    Attributes
    ----------
    kind : "surface" | "volume" | "mixed"
    vertices : list of ndarray
    maps : list of ndarray, shape (n_vertices, n_components)
        Each person's, where the model reads only some of the vertices; otherwise empty.
    """

    kind: str
    vertices: list[np.ndarray]
    maps: list[np.ndarray]

    @classmethod
    def of(cls, unmixing: Unmixing, people: Sequence[Sequence[Recording]]) -> "SourceSpace | None":
        """Describe the recordings of each of the model's people; None unless all are estimates."""
        if any(recording.estimate is None for own in people for recording in own):
            return None
        first = people[0][0].estimate
        space = cls(kind_of(first), [np.array(own) for own in first.vertices], [])
        for person, recordings in zip(unmixing.people, people, strict=True):
            space = space.with_person(replace(unmixing, people=[person]), recordings)
        return space

    def with_person(self, unmixing: Unmixing, recordings: Sequence[Recording]) -> "SourceSpace":
        """Add someone's maps, by regression of all vertices on their sources, if need be."""
        if sum(map(len, self.vertices)) <= MOST_VERTICES:
            return self
        if unmixing.embedding is not None:
            return replace(self, maps=[*self.maps, np.empty(0)])
        vertices = np.concatenate(self.vertices)
        if not all(
            r.estimate is not None and np.array_equal(np.concatenate(r.estimate.vertices), vertices)
            for r in recordings
        ):
            raise ValueError("Pass source estimates on the vertices of the group.")
        good = [indices(bounds) for bounds in unmixing.usable(*recordings)]
        sources = [unmixing.sources(r)[own] for r, own in zip(recordings, good, strict=True)]
        mean = np.concatenate(sources).mean(axis=0)
        across = np.zeros((len(vertices), unmixing.n_components))
        within = np.zeros((unmixing.n_components, unmixing.n_components))
        for recording, samples, own in zip(recordings, good, sources, strict=True):
            for part in np.array_split(np.arange(len(own)), 1 + len(own) // 1024):
                across += recording.estimate.data[:, samples[part]] @ (own[part] - mean)
            within += (own - mean).T @ (own - mean)
        maps = across @ np.linalg.pinv(within, 1e-8, hermitian=True)
        return replace(self, maps=[*self.maps, maps.astype(np.float32)])

    def to_estimate(self, unmixing: Unmixing, people: list[int], subject: str | None) -> Any:
        """Give the mean map of these people, who are those of ``unmixing``."""
        if not self.maps:
            values = _rows(unmixing, vertex_names(self.kind, self.vertices))
        elif unmixing.embedding is not None:
            raise ValueError(
                f"With an embedding, maps are known on {MOST_VERTICES} vertices at most. Take "
                "those from get_components, or fit on parcels."
            )
        else:
            maps = [self.maps[i] for i in people]
            if unmixing.people[0].sensors.signs is not None:
                maps = [x * np.sign((x * maps[0]).sum(axis=1, keepdims=True)) for x in maps]
            values = np.mean(maps, axis=0, dtype=float)
        return KINDS[self.kind](values, [own.copy() for own in self.vertices], 0, 1, subject)


def on_labels(unmixing: Unmixing, labels: Any, src: Any) -> Any:
    """Give each vertex the map's value in its parcel. An atlas of volumes is (file, names)."""
    if isinstance(labels, tuple) and not hasattr(labels[0], "hemi"):
        return mne.labels_to_stc(labels, _rows(unmixing, label_names(labels[1])), 0, 1, src=src)
    if not all(hasattr(label, "hemi") for label in labels):
        raise TypeError("like must hold mne.Label objects: names do not tell where parcels lie.")
    # MNE wants a subject, which labels made by hand do not have.
    subjects = [label.subject for label in labels] + [src and src[0].get("subject_his_id")]
    labels, subject = [copy(label) for label in labels], next(filter(None, subjects), "unknown")
    for label in labels:
        label.subject = label.subject or subject
    return mne.labels_to_stc(labels, _rows(unmixing, label_names(labels)), 0, 1, src=src)


def _rows(unmixing: Unmixing, names: list[str]) -> np.ndarray:
    """Give the maps at these vertices or parcels, with 0 at those that the model does not use."""
    maps = component_maps(unmixing)
    if not set(names) & set(maps.layout.names):
        raise ValueError(
            f"None of {listed(names, 3)} is among the model's channels, which are "
            f"{listed(maps.layout.names, 3)}. They are matched by name."
        )
    return np.nan_to_num(on_channels(maps.maps.T, maps.layout.names, names, 0).T)
