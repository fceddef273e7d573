"""Which components a result came from, their patterns, and artefacts that lead."""

import json
import pickle
from copy import copy

import mne
import numpy as np
import pandas as pd
import pytest

import nica_mne as nica
from nica_mne.decoding.storage import from_json, to_json
from tests.decoding.trials import INFO

REST = np.array([[4.0], [3], [2], [1]]) * np.random.default_rng(0).normal(size=(4, 20000))
MODEL = nica.LinearICA(method="pca").fit(mne.io.RawArray(REST, INFO, verbose="error"))


def planted(sizes, n=80):
    """Class 1 has a wave of these sizes in the components, from 0.2 to 0.4 s."""
    rng = np.random.default_rng(1)
    labels, sources = rng.permutation(n) % 2, rng.normal(size=(n, 4, 100))
    sources[:, :, 40:60] += labels[:, None, None] * np.array(sizes)[:, None]
    return mne.EpochsArray(MODEL.patterns_ @ sources, INFO, tmin=-0.2), labels


@pytest.fixture(scope="module")
def meg():
    study = nica.datasets.simulate_meg_study(
        rest_duration=120, n_trials=25, effect=2.0, random_state=3
    )
    model = nica.TCL(n_components=20, n_layers=1, random_state=0).fit(study.rest)
    likeness = np.corrcoef(study.rest_sources.T, model.transform(study.rest).T)[:14, 14:]
    return study, model, dict(zip(study.source_names, abs(likeness).argmax(axis=1), strict=True))


def test_component_scores_equal_decoding_with_the_others_excluded():
    model, data, options = (
        copy(MODEL),
        planted([0, 0.4, 0, 0.8]),
        {"features": ["power", "waveform"]},
    )
    result = nica.decode(model, *data, **options)
    model.exclude = [0, 1, 2]
    assert result.component_scores.loc[3, "alone"] == nica.decode(model, *data, **options).score
    model.exclude = [3]
    without = nica.decode(model, *data, **options)
    assert result.component_scores.loc[3, "loss"] == pytest.approx(result.score - without.score)
    assert result.component_scores.index[:2].tolist() == [3, 1]
    assert without.component_scores.index[0] == 1
    assert 3 not in without.patterns.index.get_level_values("component")
    with pytest.raises(ValueError, match="that were decoded"):
        without.plot_patterns(3)


def test_patterns_show_the_signal_and_not_the_noise_that_weights_cancel():
    epochs, labels = planted([0, 0, 1, 0], 400)
    noise = np.random.default_rng(2).normal(size=(400, 1, 100))
    shared = MODEL.patterns_[:, 1:3].sum(axis=1, keepdims=True)
    epochs = mne.EpochsArray(epochs.get_data() + 4 * shared * noise, INFO, tmin=-0.2)
    result = nica.decode(MODEL, epochs, labels, features="waveform", weighting=False, C=0.1)
    pattern = result.patterns[1].droplevel(["kind", "partner"]).unstack()
    during = pattern.loc[:, (pattern.columns > 0.2) & (pattern.columns < 0.4)].mean(axis=1)
    # The decoder needs component 1, which holds the noise and no signal.
    assert result.component_scores.loc[1, "loss"] > 0.1
    assert during[2] > 3 * during.drop(2).abs().max()


def test_patterns_point_to_the_sources_of_each_modality(meg):
    study, model, component = meg
    result = nica.decode(model, study.epochs)
    power = result.patterns.xs("power").groupby("component").min()
    for modality in ("visual", "auditory", "tactile"):
        true = {k for name, k in component.items() if name.startswith(modality)}
        assert set(power[modality].nsmallest(2).index) == true
    assert result.confound is None
    assert result.component_scores["artefact"][
        [component["blink"], component["heartbeat"]]
    ].tolist() == ["eye", "heart"]
    labels = [ax.get_ylabel() for ax in result.plot_patterns(slice(2)).axes]
    assert any(label.startswith("ICA001") for label in labels)


def test_a_planted_eye_confound_is_named(meg):
    study, model, component = meg
    labels, x = np.random.default_rng(0).permutation(100) % 2, study.epochs.get_data()
    look = 0.12 * (2 * labels[:, None, None] - 1) * np.hanning(x.shape[2])
    x[:, :307] += np.r_[study.topographies[:, 12], 1e-4][:, None] * look
    epochs, eye = mne.EpochsArray(x, study.epochs.info), component["blink"]
    comparison = nica.compare({"TCL": model}, epochs, labels, baselines=[])
    result, cleaned = comparison["TCL"], copy(model)
    cleaned.exclude = [eye]
    assert (result.score > 0.9, result.confound.components, model.labels_) == (
        True,
        {eye: "eye"},
        {},
    )
    assert result.confound.score_without == nica.decode(cleaned, epochs, labels).score < 0.7
    stored = from_json(json.loads(json.dumps(to_json(comparison), allow_nan=False)))
    html = " ".join(nica.make_report(model, comparison=stored, picks=[0]).get_contents()[2])
    for text in (repr(result), repr(comparison), html):
        assert f"eye component {eye} leads" in text
    pd.testing.assert_frame_equal(stored["TCL"].component_scores, result.component_scores)
    pd.testing.assert_frame_equal(stored["TCL"].patterns, result.patterns, atol=1e-4)


def test_a_look_to_the_side_is_found_between_the_temples():
    rng, names = np.random.default_rng(0), ["F7", "F8", "Cz", "Oz"]
    mixing = np.array([[6.0, 1, 0, 0], [-6, 1, 0, 0], [0, 3, 1, 0], [0, 0, 1, 1]])
    info, labels = mne.create_info(names, 100.0, "eeg"), rng.permutation(40) % 2
    model = nica.LinearICA(method="pca").fit(
        mne.io.RawArray(mixing @ rng.normal(size=(4, 3000)), info)
    )
    sources = rng.normal(size=(40, 4, 100))
    sources[:, 0, 30:] += 2 * labels[:, None] - 1
    model.labels_["eog"] = []
    assert nica.decode(
        model, mne.EpochsArray(mixing @ sources, info), labels
    ).confound.components == {0: "eye"}


@pytest.mark.filterwarnings("ignore::nica_mne.NothingFoundWarning")
def test_a_model_of_band_power_gets_one_map_a_component():
    rest = mne.io.RawArray(REST, INFO)
    model = nica.TCL(n_components=2, n_layers=1, embedding=nica.BandPower(window=0.5))
    figure = nica.decode(model.fit(rest), *planted([0, 3, 0, 0])).plot_patterns()
    assert [ax.get_xlabel() for ax in figure.axes].count("eeg power") == 2


def test_labels_name_an_artefact_only_if_it_leads():
    model = copy(MODEL)
    model.labels_ = {"ecg/0/ECG": [1], "muscle": [3]}
    result = nica.decode(model, *planted([0, 1, 0, 0]))
    model.labels_ = {"muscle": [3]}
    assert pickle.loads(pickle.dumps(result)).confound.components == {1: "heart"}
    assert nica.decode(model, *planted([0, 1, 0, 0])).confound is None
    assert nica.decode(model, *planted([0, 0, 0, 0])).confound is None
    with pytest.raises(ValueError, match="not a baseline's"):
        nica.compare(model, *planted([0, 1, 0, 0]))["sensors"].plot_patterns()
