"""From sources back to channels, and the removal of components."""

import warnings
from typing import Any

import mne
import numpy as np
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.channels import channel_types, listed
from nica_mne.adapters.export import to_array
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.subtract import subtract
from nica_mne.core.portrait import take_windows
from nica_mne.estimators.maps import Maps, one_recording
from nica_mne.estimators.person import Person, way_back

_POOR = 0.5


class Cleaner(Maps):
    """Removing components, in the manner of MNE's ICA."""

    @property
    def exclude(self) -> list[int]:
        """The components that `apply` removes."""
        check_is_fitted(self)
        return self._exclude

    @exclude.setter
    def exclude(self, components: Any) -> None:
        self._exclude = self._components("exclude", components)

    @property
    def decoder_error_(self) -> float:
        """The share of the variance of the network's inputs that `inverse_transform` misses.

        It is about 0 where the inverse is exact, and NaN for a network saved in format 1.
        """
        check_is_fitted(self)
        unmeasured = 0.0 if self._network is None else np.nan
        return float(
            np.mean([p.portrait.error if p.portrait else unmeasured for p in self._people])
        )

    def apply(
        self,
        inst: Any,
        include: Any = None,
        exclude: Any = None,
        *,
        start: float | None = None,
        stop: float | None = None,
        subject: Any = None,
        verbose: bool | str | int | None = None,
    ) -> Any:
        """Subtract what some components explain from the data, in place.

        All else stays: the other components, whatever lies outside them, and the channels that
        the model does not use. So excluding nothing changes nothing.

        Parameters
        ----------
        inst : Raw | Epochs | Evoked | ndarray
            It is loaded if need be. An array is left as it is, and a cleaned copy returned.
        include : list of int | None
            If given, remove all components but these, whatever ``exclude`` says.
        exclude : list of int | None
            Components to remove, besides those in the attribute ``exclude``.
        start, stop : int | float | None
            The part of continuous data to clean: an int is a sample, a float a time in seconds.
        subject : str | int | None
            Whose data they are, in a group model.
        verbose : bool | str | int | None
            MNE's log level.

        Returns
        -------
        inst : Raw | Epochs | Evoked | ndarray
        """
        recording, person = one_recording(inst), self._person(subject)
        names, span = self._match(recording, person), self._span(recording, start, stop)
        if not (removed := self._removed(include, exclude)):
            return np.array(inst) if recording.inst is None else inst
        signals, loadings = self._explained_by(removed, recording, subject)
        signals[: span.start] = signals[span.stop :] = 0
        with mne.use_log_level(verbose):
            self._report_removal(removed, recording, person, names)
        return subtract(inst, recording, names, signals, loadings)

    def inverse_transform(self, X: Any, *, subject: Any = None) -> np.ndarray:
        """Take sources, as `transform` or `get_sources` gives them, back to an array of channels.

        Its shape is (times, channels) or (epochs, channels, times), for the channels that the
        model uses. What lies outside the components is not restored; to clean data, use `apply`.
        """
        recording, person = one_recording(X), self._person(subject)
        if len(recording.names) != self.n_components_:
            raise ValueError(
                f"X holds {len(recording.names)} sources, but the model has {self.n_components_}: "
                "pass (times, components) or (epochs, components, times)."
            )
        rows = np.arange(self.n_components_)
        sources = recording.read(rows, 0, recording.n_times)
        recording.check_finite(sources, rows, 0, np.ones(recording.n_times, bool))
        inputs = self._decode(sources.T, recording.unbroken(), person)
        return to_array(recording, inputs @ person.mixing.T + person.sensors.mean)

    def get_explained_variance_ratio(
        self, inst: Any, *, components: Any = None, ch_type: Any = None, subject: Any = None
    ) -> dict[str, float]:
        """Give the share of each channel type's variance in ``inst`` that components explain.

        It is what removing them, by default all, takes from up to 16,384 good samples spread
        over the data. ``ch_type`` is a type or a list of them; an array's type is "".
        """
        recording, view = one_recording(inst), self._view(None, subject)
        kinds = view.layout.kinds if ch_type is None else np.atleast_1d(ch_type).tolist()
        chosen = self._components("components", components, range(self.n_components_))
        samples = take_windows(self._good(recording, subject))[0]
        signals, loadings = self._explained_by(chosen, recording, subject)
        before = self._channel_data(recording, subject, samples)
        scale = self._person(subject).sensors.scale
        whole, left = (
            (x / scale).var(axis=0) for x in (before, before - signals[samples] @ loadings.T)
        )
        rows = {view.of_type(kind).layout.kinds[0]: view.layout.rows(kind) for kind in kinds}
        return {kind: float(1 - left[own].sum() / whole[own].sum()) for kind, own in rows.items()}

    def _fit(self, *arguments: Any, **options: Any) -> None:
        self._exclude = []
        self.labels_: dict[str, list[int]] = {}
        super()._fit(*arguments, **options)

    def _removed(self, include: Any, exclude: Any) -> list[int]:
        removed = self._components("exclude", self.exclude) + self._components("exclude", exclude)
        if kept := self._components("include", include):
            return [k for k in range(self.n_components_) if k not in kept]
        return sorted(set(removed))

    def _sfreq(self, recording: Recording) -> float | None:
        return self.sfreq_ if recording.info is None else recording.info["sfreq"]

    def _span(self, recording: Recording, start: float | None, stop: float | None) -> slice:
        """Give the samples from ``start`` to ``stop``, each a sample or, as a float, a time."""
        if (start, stop) != (None, None) and recording.n_epochs is not None:
            raise ValueError("start and stop are for continuous data: crop or index the epochs.")
        rate = self._sfreq(recording) or 1
        first, last = (
            int(at) if isinstance(at, int | np.integer) else round(at * rate)
            for at in (start or 0, recording.n_times if stop is None else stop)
        )
        if not 0 <= first < min(last, recording.n_times):
            raise ValueError(
                f"start={start!r} and stop={stop!r} leave none of the {recording.n_times} samples. "
                "An int is a sample, and a float a time in seconds."
            )
        return slice(first, min(last, recording.n_times))

    def _decode(self, sources: np.ndarray, bounds: np.ndarray, person: Person) -> np.ndarray:
        """Give the inputs behind sources, by the best way back that the model has."""
        if (inputs := self._mix(sources, bounds)) is not None:
            return inputs
        if person.portrait is not None and person.portrait.decoder is not None:
            return person.portrait.decoder(sources)
        return sources @ (person.filters @ person.patterns).T

    def _explained_by(
        self, components: list[int], recording: Recording, subject: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give what components add to the channels, as signals (time first) and their loadings."""
        person = self._person(subject)
        if self._network is None:
            signals = self._sources(recording, subject)[:, components]
            if self._unmixed():
                return signals, person.mixing[:, components]
            # Holding shrunk components fixed would keep the artefact, which they carry too.
            return signals, way_back(person.filters[components], person.patterns[:, components])
        inputs, bounds = self._inputs(recording, subject), recording.unbroken()
        with np.errstate(invalid="ignore", over="ignore"):
            sources = self._outputs(inputs, bounds)
            # Both sides pass through the decoder, so that its error does not enter the data.
            signals = self._decode(sources, bounds, person).astype(float)
            sources[:, components] = 0
            signals -= self._decode(sources, bounds, person)
        lost = ~np.isfinite(signals).all(axis=1)
        if (lost & recording.annotated[0]).any():
            raise ValueError(
                "The data lie too far outside those of the fit for the network to be inverted. "
                "Mark large artefacts as BAD, or clean with a linear model (n_layers=1)."
            )
        # Inputs are all zero where a BAD span is not finite, and say nothing there.
        signals[lost | ~(recording.annotated[0] | inputs.any(axis=1))] = 0
        return signals, person.mixing

    def _report_removal(
        self, removed: list[int], recording: Recording, person: Person, names: list[str]
    ) -> None:
        if folded := [k for k in removed if person.magnitudes[k]]:
            warnings.warn(
                f"Components {folded} follow the magnitude of a signal and have lost its sign, so "
                "removing them leaves most of that signal in. Fit with refine=True or n_layers=1.",
                stacklevel=3,
            )
        elif person.portrait and person.portrait.decoder and person.portrait.error > _POOR:
            warnings.warn(
                f"This network has no inverse, and its decoder misses {person.portrait.error:.0%} "
                "of its inputs. Check the result with plot_overlay, or fit with refine=True.",
                stacklevel=3,
            )
        mne.utils.logger.info(f"Removing components {removed} from {len(names)} channels.")
        if person.portrait and (error := person.portrait.error) > 1e-4:
            mne.utils.logger.info(f"The decoder misses {error:.1%} of the network's inputs.")
        if recording.info is not None:
            kinds, used = set(channel_types(recording, names)), set(names)
            types = zip(recording.names, recording.info.get_channel_types(), strict=True)
            if others := [name for name, kind in types if kind in kinds and name not in used]:
                mne.utils.logger.info(f"Not in the model, and so not cleaned: {listed(others)}")
