"""Settings of other libraries, and installations, that must change nothing."""

from contextlib import contextmanager

import joblib
import numba.core.caching
import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.base import clone

import nica_mne as nica
from nica_mne.core.arguments import find_device
from nica_mne.core.compiled import kernel
from tests.helpers import ESTIMATORS, make, make_epochs, make_raw


@contextmanager
def unusual_settings():
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), sklearn.config_context(transform_output="pandas"):
            yield
            assert torch.is_inference_mode_enabled()
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_global_settings_of_torch_and_scikit_learn_change_no_result(name, tmp_path):
    raw = make_raw(n_times=1500)

    def results():
        make(name).fit(raw).save(tmp_path / "m", overwrite=True)
        model = nica.read_nica(tmp_path / "m")
        cleaned = model.apply(raw.copy(), exclude=[0]).get_data()
        return model.transform(make_epochs(raw)), cleaned, model.score(raw)

    expected = results()
    with unusual_settings():
        np.testing.assert_equal(results(), expected)


def test_analyses_work_under_those_settings():
    raw, model = make_raw(), make("TCL", n_layers=1).fit(make_raw(seed=1))

    def results():
        comparison = nica.compare(model, make_epochs(raw), baselines="all", n_permutations=0)
        return (
            [result.score for result in comparison.values()],
            nica.cluster(model, raw, 2, reference=make_raw(seed=1), random_state=0).labels,
            nica.component_stability(model, raw, 1).to_numpy(),
            nica.darmois(raw, picks=[0, 1], random_state=0),
        )

    expected = results()
    with unusual_settings():
        np.testing.assert_equal(results(), expected)


def test_set_output_gives_frames_of_continuous_data_and_survives_cloning():
    frame = pd.DataFrame(make_raw().get_data().T, np.arange(3000) / 100, list("abcdef"))
    model = clone(make("LinearICA").set_output(transform="pandas"))
    sources = model.fit_transform(frame)
    assert list(sources) == ["ICA000", "ICA001", "ICA002"]
    assert sources.index.equals(frame.index)
    assert model.transform(np.stack([frame.T, frame.T])).shape == (2, 3, 3000)


def test_the_multiprocessing_backend_gives_the_same_fit():
    raw, model = make_raw(), make("TCL", n_restarts=2)
    expected = model.fit_transform(raw)
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        np.testing.assert_array_equal(model.fit_transform(raw), expected)


def test_loops_compile_where_no_folder_can_be_written(monkeypatch):
    def refuse(self):
        raise PermissionError

    for locator in vars(numba.core.caching).values():
        if hasattr(locator, "ensure_cache_path"):
            monkeypatch.setattr(locator, "ensure_cache_path", refuse)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(lambda x: x + 1)
    assert kernel()(lambda x: x + 1)(2) == 3


def test_auto_means_the_cpu_even_beside_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert find_device("auto").type == "cpu"
