"""Give people's parcels the same signs, which source reconstruction leaves arbitrary."""

from collections.abc import Sequence
from dataclasses import replace

import mne
import numpy as np

from nica_mne.adapters.channels import on_channels
from nica_mne.adapters.reduce import Survey, reduce
from nica_mne.core.signs import Couplings, align, couplings, differ_by_signs, match_signs
from nica_mne.core.stretches import lengths, spread

_MOST_SAMPLES, _MOST_VALUES, _BLOCK = 2**16, 2**22, 512
# With less, two runs can seem to differ in signs by chance.
_LEAST_SAMPLES, _LEAST_CHANNELS, _MOST_RUNS = 1000, 8, 8


def align_people(
    surveys: Sequence[Survey], channels: Sequence[str]
) -> tuple[list[Survey], Couplings | None]:
    """Give the surveys with signs, and what a newcomer is matched to; None if signs are true."""
    free = _free(surveys, channels)
    for found in surveys:
        _check_runs(found, channels, free)
    if not free.any() or not surveys[0].recordings[0].in_group:
        return list(surveys), None
    signs, total = align([_couplings(found, channels) for found in surveys], free)
    _log(signs)
    return [_signed(*pair, channels) for pair in zip(surveys, signs, strict=True)], total


def align_newcomer(found: Survey, channels: Sequence[str], group: Couplings | None) -> Survey:
    """Give someone new the signs that match those of a group, if its own were aligned."""
    if group is None or not (free := _free([found], channels)).any():
        return found
    _check_runs(found, channels, free)
    signs = match_signs(_couplings(found, channels), group, free)
    _log([signs])
    return _signed(found, signs, channels)


def _check_runs(found: Survey, channels: Sequence[str], free: np.ndarray) -> None:
    """Refuse a person whose runs have different signs, since a person gets one set of them."""
    long = [i for i, bounds in enumerate(found.good) if lengths(bounds).sum() >= _LEAST_SAMPLES]
    if len(long) < 2 or free.sum() < _LEAST_CHANNELS:
        return
    first, *others = spread(np.array(long), _MOST_RUNS).tolist()

    def of_run(i: int) -> Couplings:
        run = replace(found, recordings=[found.recordings[i]], good=[found.good[i]], levellings={})
        return _couplings(run, channels)

    known = of_run(first)
    for i in others:
        if differ_by_signs(of_run(i), known, free):
            raise ValueError(
                f"Some channels have other signs in a person's run {i + 1} than in run "
                f"{first + 1}, as happens when each run has its own beamformer or parcel weights. "
                "Use the same weights for all, or give each run its own label in subjects to have "
                "them aligned."
            )


def _free(surveys: Sequence[Survey], channels: Sequence[str]) -> np.ndarray:
    """Mark the channels whose signs are arbitrary."""
    if (asked := surveys[0].recordings[0].align_signs) != "auto":
        return np.full(len(channels), bool(asked))
    sensors = [found.sensors for found in surveys]
    misc = {n for own in sensors for n, t in zip(own.names, own.types, strict=True) if t == "misc"}
    return np.array([name in misc for name in channels])


def _couplings(found: Survey, channels: Sequence[str]) -> Couplings:
    deviations = np.sqrt(found.covariance.diagonal())
    standardise = on_channels(np.diag(1 / deviations), found.sensors.names, channels, 0).T
    some = found.thinned(min(_MOST_SAMPLES, _MOST_VALUES // len(channels)), _BLOCK)
    return couplings(reduce([(some, standardise)], None))


def _signed(found: Survey, signs: np.ndarray, channels: Sequence[str]) -> Survey:
    own = on_channels(signs[None], channels, found.sensors.names, 1)[0]
    return replace(found, sensors=replace(found.sensors, signs=own))


def _log(signs: Sequence[np.ndarray]) -> None:
    if flipped := int((np.array(signs) < 0).sum()):
        mne.utils.logger.info(f"Aligning signs: {flipped} of {np.size(signs)} are flipped.")
