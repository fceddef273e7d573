"""What a model must beat: the sensors, simpler demixers, and the methods of pyRiemann."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nica_mne.core.stretches import spread
from nica_mne.core.whitening import principal_axes
from nica_mne.decoding.features import Features, covariances, fourier, shrunk, tangent_vectors
from nica_mne.decoding.relevance import FoldFeatures, Table
from nica_mne.decoding.signals import Signals
from nica_mne.decoding.validation import Validation
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.linear_ica import LinearICA
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.estimators.untrained import UntrainedNetwork

FROM_SENSORS = ("sensors", "tangent space", "CSP", "xDAWN")
FITTED = ("PCA", "linear ICA", "linear form", "untrained network")
_MOST_DIMENSIONS, _CSP_FILTERS, _XDAWN_FILTERS = 64, 6, 4
_NARROW_BAND, _MOST_BANDS, _SHRINKAGE = 2.0, 24, 0.02


def unfitted_baseline(name: str, model: BaseICA) -> BaseICA | None:
    """Make a baseline of the same size as ``model``; None where it has no such counterpart."""
    shared: dict[str, Any] = {
        "n_components": model.n_components_,
        "picks": model.picks_,
        "align_signs": model.align_signs,
        "sfreq": model.sfreq,
        "max_samples": model.max_samples,
        "random_state": 0,
        "verbose": "warning",
    }
    if name in ("PCA", "linear ICA"):
        return LinearICA(method="pca" if name == "PCA" else "picard", **shared)
    if not isinstance(model, NonlinearICA):
        return None
    if name == "linear form":
        own = {**model.get_params(deep=False), "n_layers": 1, "verbose": "warning"}
        return type(model)(**own | {"picks": model.picks_})
    return UntrainedNetwork(**shared)


def sensor_features(
    names: list[str], sensors: Signals, validation: Validation
) -> dict[str, FoldFeatures]:
    """Prepare some of `FROM_SENSORS`, in one pass over the recordings.

    Covariances are those of 64 channels at the most, or else of as many principal components.
    """
    axes, whitener = _reduction(sensors)
    features = replace(validation.features, whitener=whitener)
    bank = _filter_bank(features, len(axes), validation.trials.recordings[0].epoch_length)

    def take(x: np.ndarray) -> dict[str, np.ndarray]:
        found = features(x) if "sensors" in names else {}
        if {"tangent space", "CSP"} & set(names):
            spectra = fourier(axes @ x)
            found["bank"] = np.stack([covariances(spectra, band, None) for band in bank], axis=1)
        if "xDAWN" in names:
            found["evoked"] = axes @ features.waveform(x)
        return found

    found, people = sensors.joined(take), validation.people
    banked, evoked = found.pop("bank", np.empty(0)), found.pop("evoked", np.empty(0))
    if banked.size:
        banked = _recentred(banked)
    classes = partial(_as_classes, validation.trials.continuous)
    ways: dict[str, Callable[[], FoldFeatures]] = {
        "sensors": lambda: validation.fixed(found),
        # At the identity, which is now each band's mean.
        "tangent space": lambda: validation.fixed({"tangent space": _tangent_space(banked)}),
        "CSP": lambda: partial(_supervised, "CSP", partial(_csp, banked), classes, people),
        "xDAWN": lambda: partial(_supervised, "xDAWN", partial(_xdawn, evoked), classes, people),
    }
    return {name: ways[name]() for name in names}


def _reduction(sensors: Signals) -> tuple[np.ndarray, np.ndarray]:
    """Give filters to the channels or their leading components, and filters that whiten those.

    Few channels are whitened symmetrically: each output then stays on its sensor, where an effect
    is easier for the weighting to find.
    """

    def total(x: np.ndarray) -> np.ndarray:
        x = x[spread(np.arange(len(x)), max(1, 2**14 // x.shape[2]))].astype(float)
        return np.atleast_2d(np.cov(np.hstack(x - x.mean(axis=2, keepdims=True)), bias=True))

    some = replace(sensors, jobs=[sensors.jobs[i] for i in spread(np.arange(len(sensors.jobs)), 8)])
    covariance = np.mean(some.each(total), axis=0)
    axes = np.eye(len(covariance))
    if len(covariance) > _MOST_DIMENSIONS:
        axes = principal_axes(covariance)[1][:_MOST_DIMENSIONS]
    white = _inverse_root(shrunk((axes @ covariance @ axes.T)[None], _SHRINKAGE)[0])
    return axes.astype(np.float32), white @ axes


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    return (axes / np.sqrt(variances) @ axes.T).astype(np.float32)


def _filter_bank(features: Features, n_signals: int, n_times: int) -> np.ndarray:
    """Mark the frequencies of the whole band, the broad bands, and narrow ones if those can serve.

    A narrow band must hold as many Fourier coefficients as there are signals.
    """
    broad, narrow = features.broad(n_times).T > 0, features.narrow(n_times, _NARROW_BAND).T > 0
    narrow = narrow[2 * narrow.sum(axis=1) >= max(n_signals, 4)][:_MOST_BANDS]
    bank = [broad] if features.bands else [broad.any(axis=0), broad, narrow]
    return np.unique(np.vstack(bank), axis=0)


def _recentred(banked: np.ndarray) -> np.ndarray:
    """Whiten each band of (trials, bands, signals, signals) by its mean, without labels."""
    for band in banked.swapaxes(0, 1):
        own = shrunk(band, _SHRINKAGE)
        shapes = own / np.trace(own, axis1=1, axis2=2)[:, None, None]
        white = _inverse_root(shapes.mean(axis=0, dtype=float))
        band[:] = white @ own @ white
    return banked


def _tangent_space(banked: np.ndarray) -> np.ndarray:
    return np.hstack([tangent_vectors(band) for band in banked.swapaxes(0, 1)])


def _csp(banked: np.ndarray, train: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give the log power after each band's filters for each class against the rest."""
    from pyriemann.spatialfilters import CSP

    # For two classes, those are the same filters.
    classes, found = np.unique(labels)[int(len(set(labels)) == 2) :], []
    for band in banked.swapaxes(0, 1):
        own = band[train]
        means = [
            [own[labels == c].mean(0, float), own[labels != c].mean(0, float)] for c in classes
        ]
        csp = CSP(nfilter=min(band.shape[1], _CSP_FILTERS))
        filters = np.vstack([csp.fit(np.array(pair), np.arange(2)).filters_ for pair in means])
        filters = filters.astype(np.float32)
        found.append(np.log(np.abs((filters @ band * filters).sum(axis=2)) + 1e-35))
    return np.hstack(found)


def _xdawn(evoked: np.ndarray, train: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give the waveforms after the filters that bring out each class's mean response."""
    from pyriemann.spatialfilters import Xdawn

    def products(x: np.ndarray) -> np.ndarray:
        return x @ x.T / x.shape[1]

    own = evoked[train] - evoked[train].mean(axis=0, dtype=float)
    noise = shrunk(products(np.hstack(own))[None], 1e-3)[0]
    xdawn = Xdawn(min(len(noise), _XDAWN_FILTERS), estimator=products, baseline_cov=noise)
    return (xdawn.fit(own, labels).filters_.astype(np.float32) @ evoked).reshape(len(evoked), -1)


def _supervised(
    name: str, take: Any, classes: Any, people: Any, train: np.ndarray, targets: np.ndarray
) -> Table:
    """Give features whose spatial filters are fitted to the training trials' labels."""
    return Table.of({name: take(train, classes(targets[train]))}, people)


def _as_classes(continuous: bool, targets: np.ndarray) -> np.ndarray:
    """Cut a continuous target at its mean."""
    return (targets > targets.mean()).astype(int) if continuous else targets
