"""How a recording was prepared, and whether a model fitted on another applies to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np

from nica_mne.adapters.channels import listed
from nica_mne.adapters.projectors import is_average_reference
from nica_mne.adapters.recordings import Recording
from nica_mne.core.records import record
from nica_mne.core.stretches import from_mask, lengths

_PROBE_SAMPLES, _PROBE_LAG = 4096, 32
_MAY_BE_NETWORK = (
    "The fit may keep a network, whose sources depend on the filter. LinearICA allows this, and so "
    "does n_layers=1 except in DeltaSNICA."
)


@record
@dataclass(frozen=True)
class Conditions:
    """The preparation of an MNE object.

    ``Info`` does not name the EEG reference, so it is read from the data: ``reference`` lists
    the channels whose mean is zero, and is empty if there are none. ``csd`` tells whether the EEG
    was turned into current source density, and is None where that is unknown.
    """

    sfreq: float
    highpass: float
    lowpass: float
    ctf_grade: int
    baseline: bool
    eeg: list[str]
    reference: list[str]
    rereferenced: bool
    csd: bool | None = None

    @classmethod
    def of(cls, recording: Recording, types: list[str]) -> "Conditions":
        """Read those that bear on channels of these types."""
        info = recording.info
        rows = mne.pick_types(info, eeg=True, exclude="bads") if "eeg" in types else []
        eeg = [recording.names[row] for row in rows]
        average = any(map(is_average_reference, info["projs"]))
        return cls(
            sfreq=float(info["sfreq"]),
            highpass=float(info["highpass"]),
            lowpass=float(info["lowpass"]),
            ctf_grade=int(info.compensation_grade or 0) if {"mag", "grad"} & set(types) else 0,
            baseline=getattr(recording.inst, "baseline", None) is not None,
            eeg=eeg,
            reference=_find_reference(recording, eeg),
            rereferenced=bool(eeg) and (average or bool(info["custom_ref_applied"])),
            csd=bool({"eeg", "csd"} & set(types)) and "csd" in info.get_channel_types(),
        )

    def check(self, recording: Recording, types: list[str], linear: bool, origin: str) -> None:
        """Refuse a recording that cannot join a fit. ``origin`` words where ``self`` came from."""
        check_rate(recording.info["sfreq"], self.sfreq, origin, "One fit takes one rate.")
        self.check_spatial(recording, types, origin)
        if not linear:
            self.check_filter(recording, origin, _MAY_BE_NETWORK)

    def check_spatial(self, recording: Recording, types: list[str], origin: str) -> None:
        """Refuse another CTF grade, current source density or EEG reference."""
        new = Conditions.of(recording, types)
        if new.ctf_grade != self.ctf_grade:
            raise ValueError(
                f"The CTF compensation grade is {new.ctf_grade}, but {origin} grade "
                f"{self.ctf_grade}. Call apply_gradient_compensation({self.ctf_grade})."
            )
        if self.csd is not None and new.csd != self.csd:
            kinds = ["potentials", "current source density (CSD)"]
            raise ValueError(
                f"The EEG channels hold {kinds[bool(new.csd)]}, but {origin} {kinds[self.csd]}. "
                "Call compute_current_source_density on both or on neither. To clean data, call "
                "apply before it."
            )
        if not self._same_reference(new, recording):
            raise ValueError(
                f"The EEG reference is {new.describe_reference()}, but {origin} "
                f"{self.describe_reference()}. Call set_eeg_reference alike on both."
            )

    def check_filter(self, recording: Recording, origin: str, why: str) -> None:
        """Refuse another filter band or a baseline correction, saying ``why`` they matter."""
        if getattr(recording.inst, "baseline", None) is not None and not self.baseline:
            raise ValueError(
                f"The Epochs are baseline-corrected, which acts as a filter, but {origin} "
                f"uncorrected data. Make them with baseline=None. {why}"
            )
        low, high = recording.info["highpass"], recording.info["lowpass"]
        if not np.allclose([low, high], [self.highpass, self.lowpass], rtol=1e-4):
            raise ValueError(
                f"The filter band is {low:g}-{high:g} Hz (highpass-lowpass), but {origin} "
                f"{self.highpass:g}-{self.lowpass:g} Hz. Filter them alike. {why}"
            )

    def _same_reference(self, new: "Conditions", recording: Recording) -> bool:
        if self.reference == self.eeg and new.reference == new.eeg:
            return True
        # One flat channel in data that nobody re-referenced may just be a dead electrode.
        old, now = (
            [] if len(c.reference) == 1 and not c.rereferenced else c.reference for c in (self, new)
        )
        if old and set(old) <= set(new.eeg):
            return set(old) == set(now) or _sums_to_zero(_probe(recording, new.eeg), new.eeg, old)
        if now and set(now) <= set(self.eeg):
            return set(now) == set(self.reference)
        return self.rereferenced == new.rereferenced

    def describe_reference(self) -> str:
        if self.reference:
            return "the average reference" if self.reference == self.eeg else listed(self.reference)
        return "a custom reference" if self.rereferenced else "the original reference"


def check_rate(rate: float, expected: float, origin: str, why: str) -> None:
    """Refuse another sampling rate."""
    if abs(rate - expected) > 1e-5 * expected:
        raise ValueError(
            f"The sampling rate is {rate:g} Hz, but {origin} {expected:g} Hz. Resample them "
            f"alike. {why}"
        )


def sss_of(info: mne.Info, types: Sequence[str]) -> str:
    """Word the Maxwell filtering that channels of these types went through; "" for none."""
    if not {"mag", "grad"} & set(types):
        return ""
    steps = [entry.get("max_info", {}) for entry in info["proc_history"]]
    orders = [
        step["sss_info"]["in_order"] for step in steps if "in_order" in step.get("sss_info", {})
    ]
    temporal = any(step.get("max_st") for step in steps)
    if not orders:
        return "the temporal part of tSSS" if temporal else ""
    return f"{'tSSS' if temporal else 'SSS'} of order {min(orders)}"


def check_sss(info: mne.Info, types: Sequence[str], expected: str, origin: str) -> None:
    """Refuse MEG that was Maxwell-filtered otherwise than `sss_of` found for ``origin``."""
    if (found := sss_of(info, types)) != expected:
        raise ValueError(
            f"The recording went through {found or 'no SSS'}, but {origin} data with "
            f"{expected or 'no SSS'}. Run maxwell_filter or MaxFilter alike on both."
        )


def refuse_evoked(recording: Recording, why: str = _MAY_BE_NETWORK) -> None:
    """Refuse an average, whose sources under a nonlinear map are not the sources' average."""
    if isinstance(recording.inst, mne.Evoked):
        raise ValueError(
            "Evoked data are averaged. Get the sources of Epochs made with baseline=None and "
            f"average those: get_sources(epochs).average(picks='all'). {why}"
        )


def _probe(recording: Recording, names: list[str]) -> np.ndarray:
    """Read some good samples, with projectors applied and without offsets, drift and bursts.

    Beside those, any quiet channels would look like a reference.
    """
    good = from_mask(recording.annotated[0])
    start, stop = good[lengths(good).argmax()] if len(good) else (0, 1)
    rows, projector = recording.projection(names)
    start = max(start, (start + stop - _PROBE_SAMPLES) // 2)
    x = recording.read(rows, start, min(stop, start + _PROBE_SAMPLES))
    x = np.nan_to_num(x, posinf=0, neginf=0)
    x = x if projector is None else projector @ x
    if x.shape[1] > 2 * _PROBE_LAG:
        x = x[:, _PROBE_LAG:] - x[:, :-_PROBE_LAG]
    else:
        x = x - x.mean(axis=1, keepdims=True)
    size = np.sqrt(np.einsum("ct,ct->t", x, x))
    return x / np.maximum(size, np.median(size[size > 0])) if size.any() else x


def _sums_to_zero(x: np.ndarray, names: list[str], subset: list[str]) -> bool:
    # The bound leaves room for the rounding of 16-bit files.
    total = x[np.isin(names, subset)].sum(axis=0)
    return bool((total**2).mean() / len(subset) <= 4e-4 * np.median((x**2).mean(axis=1)))


def _find_reference(recording: Recording, names: list[str]) -> list[str]:
    if len(names) < 2:
        return []
    x = _probe(recording, names)
    if not np.median(np.abs(x).max(axis=1)):
        return []
    if _sums_to_zero(x, names, names):
        return names
    # The quietest mixture whose weights sum to one is the reference, if any mixture is silent.
    covariance = x @ x.T
    ridge = 1e-10 * np.trace(covariance) * np.eye(len(names)) / len(names)
    weights = np.linalg.solve(covariance + ridge, np.ones(len(names)))
    subset = [name for name, w in zip(names, weights, strict=True) if w > weights.max() / 2]
    return subset if _sums_to_zero(x, names, subset) else []
