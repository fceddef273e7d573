"""What each component looks like at the sensors."""

from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.channels import listed
from nica_mne.adapters.layout import Layout, flat_positions
from nica_mne.embeddings.band_power import LogPower
from nica_mne.unmixing.unmixing import Unmixing


@dataclass(frozen=True)
class Maps:
    """The components as one person shows them, or as a group does on average.

    Attributes
    ----------
    maps, scaled : ndarray, shape (n_channels, n_components)
        In the channels' units, and in their types' standard deviations. With an embedding they are
        those of each component's strongest delay or band, and band power is in dB.
    shares : ndarray, shape (n_channels, n_components)
        Averaged over a type's channels, the share of its variance that a pattern explains.
    linearity, magnitudes : ndarray, shape (n_components,)
    """

    layout: Layout
    maps: np.ndarray
    scaled: np.ndarray
    shares: np.ndarray
    linearity: np.ndarray
    magnitudes: np.ndarray

    @property
    def explained(self) -> np.ndarray:
        """The share of each channel type's variance, shape (n_components, n_types)."""
        layout = self.layout
        return np.column_stack([self.shares[layout.rows(k)].mean(axis=0) for k in layout.kinds])

    def of_type(self, ch_type: str | None) -> "Maps":
        """Keep the channels of one type; None keeps all."""
        if ch_type is None:
            return self
        if ch_type not in self.layout.kinds:
            raise ValueError(
                f"ch_type must be None or one of the model's types ({listed(self.layout.kinds)}), "
                f"got {ch_type!r}."
            )
        rows = self.layout.rows(ch_type)
        kept = {name: getattr(self, name)[rows] for name in ("maps", "scaled", "shares")}
        return replace(self, layout=self.layout.take(rows), **kept)


def component_maps(unmixing: Unmixing, inst: Any = None) -> Maps:
    """Give one person's maps, or a group's mean. ``inst``, or an Info, can place the sensors."""
    people = unmixing.people
    names = unmixing.channels if len(people) > 1 else people[0].sensors.names

    def mean(values: list[np.ndarray]) -> np.ndarray:
        spread = [person.among(x, names) for x, person in zip(values, people, strict=True)]
        return np.ma.masked_invalid(spread).mean(axis=0).filled(np.nan)

    embedding = unmixing.embedding
    exact = unmixing.network is None and embedding is None and not unmixing.correlated
    patterns = [p.mixing if exact else p.patterns / p.variances for p in people]
    scales = [person.sensors.scale[:, None] for person in people]
    magnitudes = np.mean([person.magnitudes for person in people], axis=0) >= 0.5
    maps = [
        np.where(magnitudes, person.summary.amplitudes, own) if person.summary else own
        for person, own in zip(people, map(unmixing.as_in_group, people, patterns), strict=True)
    ]
    positions = flat_positions(info_of(inst), names)
    if not np.isfinite(positions).any():
        positions = mean([person.positions for person in people])
    types = {n: t for p in people for n, t in zip(p.sensors.names, p.sensors.types, strict=True)}
    shares = [
        person.embedded.shares if person.embedded else (own / scale) ** 2 * person.variances
        for own, scale, person in zip(patterns, scales, people, strict=True)
    ]
    linear = np.full(unmixing.n_components, 1.0 if embedding is None else np.nan)
    if embedding is not None and isinstance(embedding.features, LogPower):
        # Decibels are alike on every type of channel.
        scales, magnitudes = [np.ones(1)] * len(people), np.ones_like(magnitudes)
    return Maps(
        Layout(list(names), [types[name] for name in names], positions),
        mean(maps),
        mean([own / scale for own, scale in zip(maps, scales, strict=True)]),
        mean(shares),
        np.mean([p.summary.linearity if p.summary else linear for p in people], axis=0),
        magnitudes,
    )


def info_of(inst: Any) -> mne.Info | None:
    """Give an MNE object's measurement info, or an Info as it is; None for anything else."""
    info = inst if isinstance(inst, mne.Info) else getattr(inst, "info", None)
    return info if isinstance(info, mne.Info) else None
