"""A default `DeltaSNICA` fit of real EEG. To time an earlier release, run this file under it."""

import time
import warnings
from pathlib import Path

import cyclopts
import mne

import nica_mne as nica


def main(path: Path):
    """Print the CPU seconds and the held-out score of 60 components, at two rates."""
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    run = min((path / "MNE-eegbci-data").rglob("S*R03.edf"))
    raw = mne.io.read_raw_edf(run, preload=True).set_eeg_reference().filter(1, 38)
    # Compiled kernels load, or compile, on first use.
    nica.DeltaSNICA(n_components=3, max_steps=2).fit(raw)
    for own in (raw.copy().resample(80), raw):
        start = time.process_time()
        model = nica.DeltaSNICA(n_components=60, random_state=0).fit(own)
        seconds = time.process_time() - start
        print(f"{nica.__version__}, {own.info['sfreq']:g} Hz: {seconds:.1f} s, {model.score_:.2f}")


if __name__ == "__main__":
    cyclopts.run(main)
