"""What each component looks like at the sensors."""

from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.channels import listed, on_channels
from nica_mne.adapters.export import source_names
from nica_mne.adapters.layout import Layout, flat_positions
from nica_mne.adapters.recordings import Recording, as_recordings, is_several
from nica_mne.adapters.reduce import Survey
from nica_mne.core.portrait import Portrait, take_windows
from nica_mne.core.stretches import Stretches
from nica_mne.estimators.fitter import Fitter
from nica_mne.estimators.person import Person, way_back


@dataclass(frozen=True)
class View:
    """The components as one person shows them, or as a group does on average.

    Attributes
    ----------
    maps, scaled : ndarray, shape (n_channels, n_components)
        In the channels' units, and in their types' standard deviations.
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

    def of_type(self, ch_type: str | None) -> "View":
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


class Maps(Fitter):
    """The components' maps, and how linear each is."""

    def get_components(self, *, inst: Any = None, subject: Any = None) -> np.ndarray:
        """Give each component's map, shape (n_channels, n_components), in the channels' units.

        A map is the forward pattern: the change at the channels for one unit of the component. A
        component that follows the magnitude of a signal has next to none, and gets a power map
        instead: that signal's size at each channel. `describe_components` tells them apart.

        Parameters
        ----------
        inst : Raw | Epochs | ndarray | None
            Needed only to find the power maps of a network that was saved in format 1.
        subject : str | int | None
            In a group model, whose maps to give, on their own good channels. None gives the
            mean over people, on ``ch_names_``.
        """
        return self._view(inst, subject).maps

    def describe_components(self, *, inst: Any = None, subject: Any = None) -> pd.DataFrame:
        """Tabulate the components. The arguments are those of `get_components`.

        Returns
        -------
        table : DataFrame
            "variance" is the share of each channel type's variance that the forward pattern
            explains. "linearity" is the held-out R² of the component's best approximation by a
            linear map of the present sample. "map" is "pattern" or "power".
        """
        view = self._view(inst, subject)
        names = [f"variance {kind}".strip() for kind in view.layout.kinds]
        index = pd.Index(source_names(self.n_components_), name="component")
        return pd.DataFrame(view.explained, index, names).assign(
            linearity=view.linearity, map=np.where(view.magnitudes, "power", "pattern")
        )

    def _describe_person(
        self, found: Survey, entry: np.ndarray, reduced: Stretches, inputs: np.ndarray
    ) -> Person:
        person = super()._describe_person(found, entry, reduced, inputs)
        if self._network is None:
            return person
        n_people = len(self.subjects_ or [None])
        samples, bounds, held_out = take_windows(reduced.bounds, max(32, 128 // n_people))
        return self._portrayed(person, reduced.data[samples] @ inputs.T, bounds, held_out)

    def _portrayed(
        self, person: Person, inputs: np.ndarray, bounds: np.ndarray, held_out: np.ndarray
    ) -> Person:
        sources = self._outputs(inputs, bounds)
        mixed = self._mix(sources, bounds)
        portrait = Portrait.of(
            inputs, sources, mixed, held_out, person.mixing, person.sensors.scale
        )
        return replace(person, portrait=portrait)

    def _known(self, inst: Any, subject: Any) -> Person:
        """Give a person, measuring on ``inst`` what a file of format 1 does not hold."""
        person = self._person(subject)
        if self._network is None or person.portrait is not None:
            return person
        if inst is None or isinstance(inst, mne.Info):
            return person
        recording = one_recording(inst)
        samples, bounds, held_out = take_windows(self._good(recording, subject))
        x = self._channel_data(recording, subject, samples)
        inputs = x @ person.filters.T
        person = replace(person, mixing=way_back(person.filters, x.T @ inputs))
        return self._portrayed(person, inputs, bounds, held_out)

    def _good(self, recording: Recording, subject: Any) -> np.ndarray:
        """Give the stretches that a fit would learn from."""
        return self._usable([recording], subject)[0]

    def _channel_data(self, recording: Recording, subject: Any, samples: np.ndarray) -> np.ndarray:
        """Give sorted samples of the model's channels less their mean, time first."""
        person = self._person(subject)
        names = self._match(recording, person)
        chunks = person.sensors.project(recording, names, np.eye(len(names)))
        return np.concatenate(
            [x[samples[(samples >= at.start) & (samples < at.stop)] - at.start] for at, x in chunks]
        )

    def _unmixed(self) -> bool:
        """Tell whether the sources are linear and each stands for a signal of its own.

        Shrunk components stand for sensors, which carry the other components too.
        """
        return self._network is None and not getattr(self, "n_shrunk_", 0)

    def _view(self, inst: Any, subject: Any) -> View:
        check_is_fitted(self)
        everyone = subject is None and len(self._people) > 1
        people = self._people if everyone else [self._known(inst, subject)]
        names = self._channels if everyone else people[0].sensors.names

        def mean(values: list[np.ndarray]) -> np.ndarray:
            pairs = zip(values, people, strict=True)
            spread = np.array([on_channels(x.T, p.sensors.names, names, np.nan) for x, p in pairs])
            return np.ma.masked_invalid(spread).mean(axis=0).filled(np.nan).T

        patterns = [p.mixing if self._unmixed() else p.patterns / p.variances for p in people]
        scales = [person.sensors.scale[:, None] for person in people]
        magnitudes = np.mean([person.magnitudes for person in people], axis=0) >= 0.5
        maps = [
            np.where(magnitudes, person.portrait.amplitudes, own) if person.portrait else own
            for person, own in zip(people, patterns, strict=True)
        ]
        unmeasured = np.full(self.n_components_, 1.0 if self._network is None else np.nan)
        positions = mean([person.positions for person in people])
        info = inst if isinstance(inst, mne.Info) else getattr(inst, "info", None)
        if np.isfinite(given := flat_positions(info, names)).any():
            positions = given
        types = {
            n: t for p in people for n, t in zip(p.sensors.names, p.sensors.types, strict=True)
        }
        triples = zip(patterns, scales, people, strict=True)
        return View(
            Layout(list(names), [types[name] for name in names], positions),
            mean(maps),
            mean([own / scale for own, scale in zip(maps, scales, strict=True)]),
            mean([(own / scale) ** 2 * person.variances for own, scale, person in triples]),
            np.mean([p.portrait.linearity if p.portrait else unmeasured for p in people], axis=0),
            magnitudes,
        )

    def _components(self, name: str, values: Any, default: Any = ()) -> list[int]:
        """Give the components that the argument ``name`` lists, by number or name, each once."""
        check_is_fitted(self)
        names, values = source_names(self.n_components_), default if values is None else values
        if isinstance(values, slice):
            values = range(len(names))[values]
        numbers = []
        for item in values if np.iterable(values) and not isinstance(values, str) else [values]:
            number = names.index(item) if isinstance(item, str) and item in names else item
            is_number = isinstance(number, int | np.integer) and not isinstance(number, bool)
            if not is_number or not 0 <= number < len(names):
                raise ValueError(
                    f"{name} must list components by number, 0 to {len(names) - 1}, or by name, "
                    f"as {names[0]!r}; got {item!r}."
                )
            numbers.append(int(number))
        return list(dict.fromkeys(numbers))


def one_recording(inst: Any) -> Recording:
    """Wrap a Raw, Epochs, Evoked or array, refusing a list of them."""
    if is_several(inst):
        raise TypeError("This takes one recording at a time, not a list.")
    return as_recordings(inst)[0]
