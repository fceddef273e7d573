"""The simulators and loaders."""

from types import SimpleNamespace

import mne
import numpy as np
import pytest
from scipy import stats

import nica_mne as nica
from nica_mne import datasets


def unexplained(y, x):
    x = np.column_stack([x, np.ones(len(x))])
    return ((y - x @ np.linalg.lstsq(x, y)[0]).var(axis=0) / y.var(axis=0)).mean()


@pytest.mark.parametrize("name", datasets.PROBLEMS)
def test_named_problems_are_seeded_and_nonlinear(name):
    sim = datasets.make_problem(name, 0)
    assert sim.sources.shape == (len(sim.X), sim.params.get("n_components", sim.X.shape[1]))
    assert unexplained(sim.sources[::10], sim.X[::10]) > (0.005 if name == "sparse" else 0.05)
    np.testing.assert_array_equal(sim.X, datasets.make_problem(name, 0).X)


def test_sources_follow_their_stated_laws():
    s = datasets.simulate_pcl(3, 100_000, random_state=0).sources
    np.testing.assert_allclose([s.var(), (s[1:] * s[:-1]).mean()], [1, 0.7], atol=0.02)
    assert stats.kurtosis(s[1:] - 0.7 * s[:-1], axis=None) == pytest.approx(3, abs=0.3)
    steps = np.diff(datasets.simulate_hmm(random_state=0).labels) % 11
    assert set(steps) == {0, 1}
    assert steps.mean() == pytest.approx(0.01, rel=0.1)


def test_the_meg_study_is_linear_unless_asked():
    linear, bent = (
        datasets.simulate_meg_study(
            rest_duration=40, n_trials=3, nonlinearity=value, random_state=0
        )
        for value in (0, 1)
    )
    np.testing.assert_array_equal(linear.rest_sources, bent.rest_sources)
    np.testing.assert_array_equal(mne.find_events(linear.task), linear.epochs.events)
    assert set(linear.epochs.event_id) == {"visual", "auditory", "tactile", "rest"}
    fields = [study.rest.get_data("grad").T for study in (linear, bent)]
    assert unexplained(fields[1], linear.rest_sources) > unexplained(fields[0], linear.rest_sources)
    fitted = np.linalg.lstsq(linear.rest_sources, fields[0])[0]
    true = linear.topographies[mne.pick_types(linear.rest.info, meg="grad")]
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(fitted, true.T, strict=True)) > 0.9


@pytest.mark.parametrize("estimator", [nica.TCL, nica.HMMNICA])
def test_twenty_sources_from_306_channels(estimator):
    study = datasets.simulate_meg_study(rest_duration=120, n_trials=25, effect=1.5, random_state=1)
    model = estimator(n_components=20, random_state=0).fit(study.rest)
    assert (model.n_layers_, model.identified_) == (1, True)
    assert nica.mcc(model.transform(study.task), study.task_sources) > 0.65
    assert 0.35 < nica.decode(model, study.epochs).score < 0.9


def test_eegbci(real_data):
    study = datasets.load_eegbci(1, real_data / "MNE-eegbci-data")
    assert (study.rest.duration, study.epochs.get_data().shape[1:]) == (122, (64, 281))
    assert set(study.groups) == {3, 7, 11}
    assert len(study.epochs["rest"]) == 45
    assert "BAD_padding" in study.rest.annotations.description
    with pytest.raises(FileNotFoundError, match="does not exist"):
        datasets.load_eegbci(1, real_data / "absent")


@pytest.fixture
def short_sample(real_data):
    return real_data / "meg" / "audvis_24s_raw.fif"


def test_sample_loader_on_its_first_seconds(short_sample, tmp_path, monkeypatch):
    (tmp_path / "MEG" / "sample").mkdir(parents=True)
    (tmp_path / "MEG" / "sample" / "sample_audvis_raw.fif").symlink_to(short_sample)
    monkeypatch.setattr(mne.datasets.sample, "data_path", lambda *a, **k: tmp_path)
    epochs = datasets.load_sample().epochs
    assert (len(epochs["auditory"]), len(epochs["visual"]), epochs.info["sfreq"]) == (15, 13, 100)


def test_multimodal_loader_pools_categories(short_sample, tmp_path, monkeypatch):
    names = ["Auditory left", "Somato right", "Visual Upper left", "Visual Lower right"]
    parser = SimpleNamespace(
        categories=[{"comment": name, "index": i} for i, name in enumerate(names, 1)],
        get_condition=lambda raw, c: {"events": mne.pick_events(mne.find_events(raw), c["index"])},
    )
    (tmp_path / "multimodal_raw.fif").symlink_to(short_sample)
    monkeypatch.setattr(mne.datasets.multimodal, "data_path", lambda *a, **k: tmp_path)
    monkeypatch.setattr(mne.io.Raw, "acqparser", parser)
    epochs = datasets.load_multimodal().epochs
    assert (len(epochs["auditory", "tactile"]), len(epochs["visual"])) == (15, 13)
