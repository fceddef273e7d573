"""Give people's parcels the same signs, which source reconstruction leaves arbitrary."""

from collections.abc import Sequence
from dataclasses import replace

import mne
import numpy as np

from nica_mne.adapters.channels import on_channels
from nica_mne.adapters.reduce import Survey, reduce
from nica_mne.core.signs import Couplings, align, couplings, match_signs

_MOST_SAMPLES, _MOST_VALUES, _BLOCK = 2**16, 2**22, 512


def align_people(
    surveys: Sequence[Survey], channels: Sequence[str]
) -> tuple[list[Survey], Couplings | None]:
    """Give the surveys with signs, and what a newcomer is matched to; None if signs are true."""
    if not (free := _free(surveys, channels)).any():
        return list(surveys), None
    signs, total = align([_couplings(found, channels) for found in surveys], free)
    _log(signs)
    return [_signed(*pair, channels) for pair in zip(surveys, signs, strict=True)], total


def align_newcomer(found: Survey, channels: Sequence[str], group: Couplings | None) -> Survey:
    """Give someone new the signs that match those of a group, if its own were aligned."""
    if group is None or not (free := _free([found], channels)).any():
        return found
    signs = match_signs(_couplings(found, channels), group, free)
    _log([signs])
    return _signed(found, signs, channels)


def _free(surveys: Sequence[Survey], channels: Sequence[str]) -> np.ndarray:
    """Mark the channels whose signs are arbitrary."""
    if (asked := surveys[0].recordings[0].align_signs) != "auto":
        return np.full(len(channels), bool(asked))
    sensors = [found.sensors for found in surveys]
    misc = {n for own in sensors for n, t in zip(own.names, own.types, strict=True) if t == "misc"}
    return np.array([name in misc for name in channels])


def _couplings(found: Survey, channels: Sequence[str]) -> Couplings:
    spread = np.sqrt(found.covariance.diagonal())
    standardise = on_channels(np.diag(1 / spread), found.sensors.names, channels, 0).T
    some = found.thinned(min(_MOST_SAMPLES, _MOST_VALUES // len(channels)), _BLOCK)
    return couplings(reduce([(some, standardise)], None))


def _signed(found: Survey, signs: np.ndarray, channels: Sequence[str]) -> Survey:
    own = on_channels(signs[None], channels, found.sensors.names, 1)[0]
    return replace(found, sensors=replace(found.sensors, signs=own))


def _log(signs: Sequence[np.ndarray]) -> None:
    if flipped := int((np.array(signs) < 0).sum()):
        mne.utils.logger.info(f"Aligning signs: {flipped} of {np.size(signs)} are flipped.")
