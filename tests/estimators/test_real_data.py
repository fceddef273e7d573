"""Files as vendors write them. These skip where the public recordings are absent."""

import mne
import numpy as np
import pytest

import nica_mne as nica
from tests.helpers import ESTIMATORS, make

FILES = ["test.bdf", "test.edf", "test.sqd", "test.vhdr", "test_ctf_comp_raw.fif"]


@pytest.mark.parametrize("estimator", [nica.TCL, nica.PCL, nica.HMMNICA, nica.LinearICA])
@pytest.mark.parametrize("file", FILES)
def test_vendor_files_give_sources_by_default(file, estimator, real_data):
    raw = mne.io.read_raw(real_data / "vendors" / file, verbose="error")
    sources = estimator(random_state=0).fit(raw).get_sources(raw)
    assert sources.n_times == raw.n_times
    np.testing.assert_allclose(sources.get_data().std(axis=1), 1, atol=0.05)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_padding_at_the_end_of_a_file_is_left_out(name, real_data):
    (path,) = mne.datasets.eegbci.load_data(1, 1, path=real_data, update_path=False)
    raw = mne.io.read_raw(path)
    assert make(name).fit(raw).n_samples_ == raw.get_data().any(axis=0).sum() < raw.n_times


def test_auditory_against_visual(real_data):
    raw = mne.io.read_raw(real_data / "meg" / "audvis_24s_raw.fif", preload=True).filter(1, 40)
    events = mne.merge_events(mne.merge_events(mne.find_events(raw), [2], 1), [4], 3)
    epochs = mne.Epochs(raw, events, {"auditory": 1, "visual": 3}, -0.1, 0.4, baseline=None)
    result = nica.decode(nica.TCL(random_state=0).fit(raw), epochs)
    assert result.score >= 0.85
    assert result.transductive
