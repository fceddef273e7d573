"""The interface that every estimator has: the scikit-learn contract, and thin methods."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import mne
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from nica_mne.adapters.estimates import check_estimates
from nica_mne.adapters.export import source_names, to_array, to_mne, with_channels
from nica_mne.adapters.group import by_subject
from nica_mne.adapters.lists import join_outputs, one_recording
from nica_mne.adapters.recordings import Recording, as_recordings, is_several
from nica_mne.adapters.signs import align_newcomer
from nica_mne.components import cleaning, table
from nica_mne.components.maps import component_maps
from nica_mne.components.selection import component_numbers, sample_span
from nica_mne.components.source_maps import SourceSpace
from nica_mne.core.arguments import check_count, check_option, check_positive, generator
from nica_mne.core.models.base import SourceModel
from nica_mne.core.signs import Couplings
from nica_mne.core.stretches import Stretches
from nica_mne.core.threads import one_thread
from nica_mne.docstrings import fill_doc
from nica_mne.estimators import exports, figures, registry, searches
from nica_mne.estimators.checkpoints import CheckpointFile
from nica_mne.estimators.containers import in_container
from nica_mne.estimators.decimation import demix_decimated
from nica_mne.estimators.refits import split_half_reliability
from nica_mne.estimators.selection import Selection, refuse_picks_as_y
from nica_mne.unmixing import model_file, seen
from nica_mne.unmixing.fitting import Solution, add_person, build
from nica_mne.unmixing.training_data import TrainingData, survey_alike
from nica_mne.unmixing.unmixing import Unmixing


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class BaseICA(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """What all estimators can do: fit, give sources, show components and remove them.

    A method supplies ``_demix``, which takes `TrainingData` to a `Solution`.

    Parameters
    ----------
    %(base_parameters)s

    Attributes
    ----------
    %(base_attributes)s
    """

    n_components: int | float | None = field(default=None, kw_only=False)
    picks: Any = None
    sfreq: float | None = None
    align_signs: bool | Literal["auto"] = "auto"
    max_samples: int | None = None
    max_iter: int | Literal["auto"] = "auto"
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | str | int | None = None

    _container = None
    # What `demix_decimated` may do to the method's data; None if it needs every sample.
    _decimation: ClassVar[Any] = None
    if TYPE_CHECKING:
        # The dataclass must not see these, or they would become arguments.
        _unmixing: Unmixing = field(init=False)
        _exclude: list[int] = field(init=False)
        source_space_: SourceSpace | None = field(init=False)
        # By subject, the first recording's info. It can identify a person, and is never saved.
        _infos: dict[Any, mne.Info | None] = field(init=False)

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        subjects: Any = None,
        checkpoint: str | PathLike[str] | None = None,
        picks: Any = None,
        start: float | None = None,
        stop: float | None = None,
        decim: int | None = None,
        reject: dict[str, float] | None = None,
        flat: dict[str, float] | None = None,
        tstep: float = 2.0,
        reject_by_annotation: bool = True,
        verbose: bool | str | int | None = None,
    ) -> Self:
        """Learn the sources of one person's recordings, or of a group's.

        Ctrl-C during training keeps the best model so far.

        Parameters
        ----------
        %(X)s
        %(y)s
        %(subjects)s
        %(checkpoint)s
        %(selection)s
        %(verbose)s

        Returns
        -------
        self : estimator
        """
        selection = Selection(picks, start, stop, decim, reject, flat, tstep, reject_by_annotation)
        return self._fit_copy(X, y, subjects, checkpoint, selection, verbose)

    def fit_transform(self, X: Any, y: Any = None, *, subjects: Any = None, **params: Any) -> Any:
        """Fit, and give the sources of the same data.

        Parameters
        ----------
        %(X)s
        %(y)s
        %(subjects)s
        **params
            Passed to `fit`.

        Returns
        -------
        sources : ndarray | list
            As from `transform`; for a group, a list.
        """
        self.fit(X, subjects=subjects, **params)
        if subjects is None or not is_several(X):
            return self.transform(X)
        return [self.transform(x, subject=subject) for x, subject in zip(X, subjects, strict=True)]

    def add_subject(self, X: Any, subject: str | int) -> Self:
        """Align someone new to a group model, from unlabelled data. Others stay as they are.

        Parameters
        ----------
        %(X)s
        subject : str | int
            The newcomer's label.

        Returns
        -------
        self : estimator
        """
        if self.subjects_ is None:
            raise ValueError("add_subject needs a group model: fit with subjects=[...].")
        ((subject, _),) = by_subject([X], [subject]).items()
        if subject in self.subjects_:
            raise ValueError(f"The model already knows subject {subject!r}: use another label.")
        selection = replace(self.selection_, start=None, stop=None)
        with mne.use_log_level(self.verbose), one_thread():
            arguments, recordings = self._select(X, selection, in_group=True)
            (found,) = survey_alike([recordings], arguments, self._unmixing.people[0].sensors)
            found = align_newcomer(found, self._unmixing.channels, self.couplings_)
            unmixing = add_person(self._unmixing, found, subject)
            if self.source_space_ is not None:
                self.source_space_ = self.source_space_.with_person(
                    unmixing.of(subject), recordings
                )
        self._unmixing = unmixing
        self._infos = {**self._infos, subject: deepcopy(recordings[0].info)}
        return self

    def copy(self) -> Self:
        """Give an independent copy, with the fit.

        Returns
        -------
        model : estimator
        """
        return deepcopy(self)

    def summary(self) -> str:
        """Say what was fitted, what was kept, and whether it found anything.

        Returns
        -------
        text : str
        """
        lines = [
            f"{type(self).__name__}: {self.n_components_} components from {len(self.ch_names_)} "
            f"channels of rank {self.rank_}, on {self.n_samples_} samples."
        ]
        for tried in getattr(self, "candidates_", ()):
            form = f"{tried['n_layers']} layers, {tried['steps']} steps"
            lines.append(
                f"  {'kept ' if tried['kept'] else 'tried'} {tried['objective']}, "
                f"{'linear' if tried['n_layers'] == 1 else form}: "
                f"held-out score {tried['score']:.3f}"
            )
        return "\n".join([*lines, *self.notes_])

    def save(
        self, fname: str | PathLike[str], overwrite: bool = False, *, subject_labels: bool = True
    ) -> None:
        """Write the model to one safetensors file, for `nica_mne.read_nica`.

        Parameters
        ----------
        fname : path-like
            The file, usually ending in ".safetensors". A name that ends in "-ica.fif" gives MNE's
            file of `to_mne` instead, which holds the recording's measurement info.
        overwrite : bool
            Whether to replace a file that exists.
        subject_labels : bool
            If False, the file numbers a group's people from 0, in the order of ``subjects_``.
        """
        if str(fname).endswith(exports.ICA_ENDINGS):
            self.to_mne().save(fname, overwrite=overwrite)
            return
        state = self._fitted_state()
        if self.subjects_ is not None and not subject_labels:
            state["_unmixing"] = replace(self._unmixing, subjects=list(range(len(self.subjects_))))
        name = registry.saved_name(type(self))
        model_file.write(fname, name, self.get_params(deep=False), state, overwrite)

    # Sources

    def transform(self, X: Any, *, subject: Any = None) -> Any:
        """Give the sources as an array.

        Parameters
        ----------
        %(X)s
        %(subject)s

        Returns
        -------
        sources : ndarray | list
            Shape (n_times, n_components) or (n_epochs, n_components, n_times), in standard
            deviations. A list of Epochs gives their trials in one array, and a list of runs a list.
        """
        unmixing = self.unmixing_.of(subject)
        arrays = [to_array(r, unmixing.sources(r)) for r in as_recordings(X)]
        return in_container(join_outputs(arrays, is_several(X)), X, self._container)

    def get_sources(
        self,
        inst: Any,
        add_channels: list[str] | None = None,
        start: float | None = None,
        stop: float | None = None,
        *,
        subject: Any = None,
    ) -> Any:
        """Give the sources as an MNE object on the same time base, with the same events.

        Parameters
        ----------
        inst : Raw | Epochs | Evoked | SourceEstimate | list
            A recording, or several. A source estimate gives a Raw.
        add_channels : list of str | None
            Channels of ``inst`` to put after the sources, such as an EOG or the triggers.
        %(start_stop)s
        %(subject)s

        Returns
        -------
        sources : Raw | Epochs | Evoked | list
            Its channels are ICA000, ICA001 and so on.
        """
        if is_several(inst):
            return [
                self.get_sources(item, add_channels, start, stop, subject=subject) for item in inst
            ]
        recording = one_recording(inst)
        if recording.inst is None:
            raise TypeError("get_sources takes Raw or Epochs. For an array, use transform.")
        span = sample_span(recording, recording.info["sfreq"], start, stop)
        sources = to_mne(recording, self.unmixing_.of(subject).sources(recording))
        sources = with_channels(sources, recording, add_channels) if add_channels else sources
        if (start, stop) == (None, None):
            return sources
        return sources.crop(sources.times[span.start], sources.times[span.stop - 1])

    def inverse_transform(self, X: Any, *, subject: Any = None) -> np.ndarray:
        """Take sources back to channels. To clean data, use `apply`, which keeps all else.

        Parameters
        ----------
        X : Raw | Epochs | ndarray
            Sources, as `transform` or `get_sources` gives them.
        %(subject)s

        Returns
        -------
        data : ndarray, shape (n_times, n_channels) or (n_epochs, n_channels, n_times)
            The channels that the model uses, in their units.
        """
        return cleaning.to_channels(self.unmixing_.of(subject), one_recording(X))

    def score(self, X: Any, y: Any = None, *, subject: Any = None) -> float:
        """Measure how much of the method's structure the sources of ``X`` show.

        A small model of that structure is fitted to one part of the sources, and tested on the
        rest. The data must be filtered as those of the fit were.

        Parameters
        ----------
        %(X)s
        %(y)s
        %(subject)s

        Returns
        -------
        score : float
            The log-loss gain over chance, in nats a sample. Higher is better.
        """
        with one_thread():
            stretches = self.unmixing_.of(subject).as_learnt(as_recordings(X))
            return float(self.source_model(stretches).gains(stretches.data).mean())

    def has_seen(self, X: Any, *, subject: Any = None) -> bool:
        """Tell whether ``X`` shares samples with what the model, or an alignment, was learnt from.

        It knows them after cleaning, filtering or resampling. Where it cannot tell, it says yes.

        Parameters
        ----------
        %(X)s
        %(subject)s

        Returns
        -------
        seen : bool
        """
        return any(seen.has_seen(self.unmixing_, r, subject) for r in as_recordings(X))

    # Components

    def get_components(self, *, inst: Any = None, subject: Any = None) -> np.ndarray:
        """Give each component's map: the change at the channels for one unit of the component.

        A component that follows the magnitude of a signal has next to no such pattern. It gets a
        power map instead: that signal's size at each channel. `describe_components` tells which.
        With an embedding, the map is that of the component's strongest delay or, in dB, band.

        Parameters
        ----------
        %(inst_positions)s
        %(subject_maps)s

        Returns
        -------
        maps : ndarray, shape (n_channels, n_components)
            In the channels' units. The rows are ``ch_names_``, or a subject's own good channels.
        """
        return component_maps(self.unmixing_.of(subject), inst).maps

    to_mne = exports.to_mne
    get_evoked_maps = exports.get_evoked_maps
    get_source_maps = exports.get_source_maps

    def describe_components(self, *, inst: Any = None, subject: Any = None) -> pd.DataFrame:
        """Tabulate the components and, given data, how far to trust each.

        With data this fits the method twice more, once on each half of them. The halves take
        blocks of time in turn, so that both hold every condition.

        Parameters
        ----------
        inst : Raw | Epochs | ndarray | list | Info | None
            One person's data, best those of the fit. An Info gives the dipole fit alone.
        %(subject_maps)s

        Returns
        -------
        table : DataFrame
            One row a component, with these columns:

            - "variance": for each channel type, the share that the forward pattern explains.
            - "linearity": the held-out R² of the best linear map from the present sample.
            - "map": "pattern" or "power"; see `get_components`.
            - "dipole fit", where ``inst`` places the sensors: the share of the map's variance
              that one dipole explains. Compact brain sources usually exceed 0.9.
            - "peak frequency", with data of one person: the most prominent peak of its spectrum
              or, without one, where its power is greatest, in Hz.
            - "reliability", likewise: the correlation between its matches in the fits to the
              two halves. Trust those over 0.9. It is NaN if the data are too short to halve,
              or the fit was given an ``aux``.
        """
        unmixing = self.unmixing_.of(subject)
        recordings = [] if inst is None or isinstance(inst, mne.Info) else as_recordings(inst)
        info = recordings[0].info if recordings else inst
        if not recordings or len(unmixing.people) > 1:
            return table.describe(unmixing, info, [])
        described = table.describe(unmixing, info, recordings)
        return described.assign(reliability=split_half_reliability(self, recordings, subject))

    def apply(
        self,
        inst: Any,
        include: Any = None,
        exclude: Any = None,
        n_pca_components: None = None,
        start: float | None = None,
        stop: float | None = None,
        *,
        on_baseline: str = "reapply",
        subject: Any = None,
        verbose: bool | str | int | None = None,
    ) -> Any:
        """Subtract what some components explain from the data, in place.

        All else stays: the other components, whatever lies outside them, and the channels that
        the model does not use. So excluding nothing changes nothing.

        Parameters
        ----------
        %(inst)s
        include : list of int | None
            If given, remove all components but these, whatever ``exclude`` says.
        exclude : list of int | None
            Components to remove, besides those in the attribute ``exclude``.
        n_pca_components : None
            MNE's way to lower the rank too. Any other value is refused.
        %(start_stop)s
        on_baseline : str
            Ignored: baseline-corrected data always stay so.
        %(subject)s
        %(verbose)s

        Returns
        -------
        inst : Raw | Epochs | Evoked | ndarray
            The same object, loaded if need be. For an array, a cleaned copy.
        """
        removed = self._removed(include, exclude, n_pca_components)
        with mne.use_log_level(verbose):
            return cleaning.remove(self.unmixing_.of(subject), inst, removed, start, stop)

    def get_explained_variance_ratio(
        self, inst: Any, *, components: Any = None, ch_type: Any = None, subject: Any = None
    ) -> dict[str, float]:
        """Give the share of each channel type's variance that removing components takes away.

        Parameters
        ----------
        %(inst)s
        components : int | list of int | None
            None takes all.
        ch_type : str | list of str | None
            None takes every type of the model. An array's type is "".
        %(subject)s

        Returns
        -------
        shares : dict
            From 0 to 1, by channel type, on up to 16,384 good samples spread over the data.
        """
        chosen = self._numbers("components", components, range(self.n_components_))
        unmixing = self.unmixing_.of(subject)
        return cleaning.explained_variance(unmixing, one_recording(inst), chosen, ch_type)

    score_sources = searches.score_sources
    find_bads_eog = searches.find_bads_eog
    find_bads_ecg = searches.find_bads_ecg
    find_bads_muscle = searches.find_bads_muscle

    # Figures

    plot_components = figures.plot_components
    plot_first_layer = figures.plot_first_layer
    plot_sources = figures.plot_sources
    plot_properties = figures.plot_properties
    plot_scores = figures.plot_scores
    plot_overlay = figures.plot_overlay
    plot_training = figures.plot_training

    # The fit

    @property
    def unmixing_(self) -> Unmixing:
        """All that the fit left: the map from channels to sources, and back."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._unmixing

    @property
    def exclude(self) -> list[int]:
        """The components that `apply` removes and `decode` leaves out. A fit empties it."""
        return self._fitted_state()["_exclude"]

    @exclude.setter
    def exclude(self, components: Any) -> None:
        self._exclude = self._numbers("exclude", components)

    @property
    def n_components_(self) -> int:
        """The number of sources."""
        return self.unmixing_.n_components

    @property
    def sfreq_(self) -> float | None:
        """The sampling rate of the fit, in Hz."""
        return self.unmixing_.sfreq

    @property
    def subjects_(self) -> list[Any] | None:
        """The people of a group model."""
        return self.unmixing_.subjects

    @property
    def ch_names_(self) -> list[str]:
        """The channels used; for arrays, their column numbers."""
        return list(self.unmixing_.channels)

    @property
    def picks_(self) -> Any:
        """The ``picks`` that were given to `fit` or, without any, the estimator's own."""
        own = self._fitted_state()["selection_"].picks
        return self.picks if own is None else own

    @property
    def ch_names(self) -> list[str] | None:
        """As in MNE's ICA: ``ch_names_``, and None before a fit."""
        return self.ch_names_ if self.__sklearn_is_fitted__() else None

    @property
    def info(self) -> mne.Info | None:
        """The measurement info of the channels used; None before a fit, and for arrays.

        In a group it is the first person's. After `nica_mne.read_nica` it holds no participant
        details, date or head shape, and its electrodes lie on a standard sphere.
        """
        return exports.model_info(self)

    @property
    def _ica_names(self) -> list[str]:
        """What MNE's ``corrmap`` reads for the titles of its figure."""
        return source_names(self.n_components_)

    @property
    def n_features_in_(self) -> int:
        """The number of channels that an array must have."""
        return len(self.unmixing_.people[0].sensors.columns)

    @property
    def patterns_(self) -> np.ndarray:
        """Each channel's covariance with each source, shape (n_channels, n_components).

        In a group it is the mean over people.
        """
        people, channels = self.unmixing_.people, self.ch_names_
        patterns = [p.among(self.unmixing_.as_in_group(p, p.patterns), channels) for p in people]
        return np.nanmean(patterns, axis=0)

    @property
    def filters_(self) -> np.ndarray:
        """The unmixing matrix of one person's linear model, shape (n_components, n_channels)."""
        if self.unmixing_.network or self.unmixing_.embedding or len(self.unmixing_.people) > 1:
            raise AttributeError(
                "Only a linear model of one person, without an embedding, has one unmixing matrix."
            )
        return self.unmixing_.person.filters

    @property
    def decoder_error_(self) -> float:
        """The share of the variance of the network's inputs that `inverse_transform` misses."""
        if self.unmixing_.embedding is not None:
            return np.nan
        return float(np.mean([p.summary.error if p.summary else 0 for p in self.unmixing_.people]))

    # What a method supplies

    def check_params(self) -> None:
        """Refuse wrong arguments, without reading any data. `fit` begins with this."""
        if not (isinstance(self.n_components, float) and 0 < self.n_components < 1):
            check_count("n_components", self.n_components, 1, None)
        check_option("align_signs", self.align_signs, ("auto", True, False))
        check_count("max_iter", self.max_iter, 1, "auto")
        check_count("max_samples", self.max_samples, 2, None)
        if self.n_jobs is not None and not check_count("n_jobs", self.n_jobs, -(2**16)):
            raise ValueError("n_jobs must not be 0.")
        if self.sfreq is not None:
            check_positive("sfreq", self.sfreq)

    def always_linear(self) -> bool:
        """Tell whether the arguments rule out a network. The runs may then differ in band."""
        return False

    def source_model(self, stretches: Stretches) -> SourceModel:
        """Lay the method's assumption about sources over other data, as `score` does.

        Parameters
        ----------
        stretches : Stretches
            The sources, shape (n_samples, n_components), with their breaks in time.

        Returns
        -------
        model : SourceModel
        """
        raise NotImplementedError(f"{type(self).__name__} has no source model to score with.")

    def _demix(self, data: TrainingData) -> Solution:
        """Find the sources of white data, and set the method's own fitted attributes."""
        raise NotImplementedError

    # scikit-learn

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the components, as `get_sources` does.

        Parameters
        ----------
        input_features : None
            Ignored; scikit-learn passes it.

        Returns
        -------
        names : ndarray of str, shape (n_components,)
        """
        return np.array(source_names(self.n_components_), dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` gives for continuous data. Epochs always give an array.

        Parameters
        ----------
        transform : "default" | "pandas" | "polars" | None
            As in scikit-learn. None changes nothing.

        Returns
        -------
        self : estimator
        """
        self._container = transform or self._container
        return self

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        return twin.set_output(transform=self._container) if self._container else twin

    def __sklearn_is_fitted__(self) -> bool:
        return "_unmixing" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**{"auto_wrap_output_keys": None, **options})
        registry.register(cls)

    def _select(self, X: Any, selection: Selection, in_group: bool) -> tuple[Self, list[Recording]]:
        """Give an unfitted copy with the selection's picks, and the recordings as it cuts them."""
        fresh = type(self)(**self.get_params(deep=False))
        fresh.picks = self.picks if selection.picks is None else selection.picks
        fresh.check_params()
        views = selection.views(as_recordings(X), fresh.picks, self.sfreq)
        if estimates := [view.estimate for view in views if view.estimate is not None]:
            check_estimates(estimates)
        for view in views:
            view.align_signs, view.in_group = self.align_signs, in_group
        return fresh, views

    def _fit_copy(
        self,
        X: Any,
        y: Any,
        subjects: Any,
        checkpoint: Any,
        selection: Selection,
        verbose: Any,
        aux: Any = None,
    ) -> Self:
        """Fit a copy and take over its fit, so that a failure leaves an earlier one whole."""
        refuse_picks_as_y(X, y)
        rng, progress = generator(self.random_state), None
        if checkpoint is not None:
            progress = CheckpointFile(checkpoint, self.random_state, rng)
            rng = generator(progress.seed)
        with mne.use_log_level(self.verbose if verbose is None else verbose), one_thread():
            fresh, recordings = self._select(X, selection, in_group=subjects is not None)
            data = TrainingData.read(recordings, subjects, fresh, rng)
            fresh._fit(replace(data, aux=aux, checkpoint=progress), selection)
            mne.utils.logger.info(fresh.summary())
        if progress is not None:
            progress.close(finished=not fresh.interrupted_)
        for name in filter(_is_fitted_name, list(vars(self))):
            delattr(self, name)
        for name, value in fresh._fitted_state().items():
            setattr(self, name, value)
        people = zip(data.subjects or [None], data.group.surveys, strict=True)
        self._infos = {subject: deepcopy(found.recordings[0].info) for subject, found in people}
        return self

    def _start_fit(self, rank: int, n_samples: int, selection: Selection) -> None:
        """Set the fitted attributes that every model has."""
        self.rank_, self.n_samples_, self.n_iter_, self.selection_ = rank, n_samples, 1, selection
        self.notes_: list[str] = []
        self.labels_: dict[str, list[int]] = {}
        self.couplings_: Couplings | None = None
        self.source_space_ = None
        self.preparation_: dict[str, Any] | None = None
        self.interrupted_, self._exclude = False, []

    def _fit(self, data: TrainingData, selection: Selection) -> None:
        self._start_fit(data.group.rank, data.group.n_samples, selection)
        with data.group.gaps_filled(data.stretches, data.rng):
            solution = self._demix_decimated(data) or self._demix(data)
        self._unmixing, sources = build(type(self).__name__, data, solution, self.always_linear())
        self.couplings_ = data.group.couplings
        people = [found.recordings for found in data.group.surveys]
        self.source_space_ = SourceSpace.of(self._unmixing, people)
        if solution.describe is not None:
            solution.describe(sources)

    def _demix_decimated(self, data: TrainingData) -> Solution | None:
        """Obey ``decim`` or, where that would spoil the model, note why and give None."""
        if (factor := self.selection_.decim or 1) == 1:
            return None
        reason = "this model needs every sample"
        if self._decimation is not None and getattr(self, "embedding", None) is None:
            try:
                found, self.n_samples_ = demix_decimated(
                    self._demix, data, factor, self._decimation
                )
                return found
            except ValueError as error:
                reason = str(error).rstrip(".")
        self.notes_ = [f"decim={factor} was not used: {reason}."]
        self.selection_ = replace(self.selection_, decim=None)
        return None

    def _fitted_state(self) -> dict[str, Any]:
        """Give what a model file holds besides the arguments."""
        own = {name: value for name, value in vars(self).items() if _is_fitted_name(name)}
        return own | {"_unmixing": self.unmixing_}

    def _numbers(self, name: str, values: Any, default: Any = ()) -> list[int]:
        return component_numbers(self.n_components_, name, values, default)

    def _removed(self, include: Any, exclude: Any, n_pca_components: Any = None) -> list[int]:
        if n_pca_components is not None:
            raise ValueError(
                "n_pca_components must be None: only the excluded components are removed, and all "
                "else stays. To lower the rank, use to_mne().apply."
            )
        removed = self._numbers("exclude", self.exclude) + self._numbers("exclude", exclude)
        if kept := self._numbers("include", include):
            return [k for k in range(self.n_components_) if k not in kept]
        return sorted(set(removed))


def _is_fitted_name(name: str) -> bool:
    return name in ("_unmixing", "_exclude") or (name.endswith("_") and not name.startswith("_"))
