"""Models shared by several people, and the controls that need no labels."""

import mne
import numpy as np
import pytest

import nica_mne as nica
from tests.helpers import ESTIMATORS, assert_close, make, make_epochs, make_raw, sources, with_data

TRUE = {
    name: sources(3, n, seed)
    for seed, (name, n) in enumerate({"ann": 6000, "bob": 9000, "cy": 4000, "new": 5000}.items())
}


def person(name, true=None):
    """Everyone has the same sources beneath the same sensors, with their own gains and noise."""
    rng, true = np.random.default_rng(len(TRUE[name])), TRUE[name] if true is None else true
    fields = np.kron(np.eye(3), np.ones((4, 1))) + 0.1 * rng.normal(size=(12, 3))
    data = rng.uniform(0.8, 1.25, (12, 1)) * (
        fields @ true.T + 0.3 * rng.normal(size=(12, len(true)))
    )
    return mne.io.RawArray(
        10 ** rng.uniform(-7, -4) * data,
        mne.create_info([f"E{i}" for i in range(12)], 100.0, "eeg"),
    )


def fit_group(name, **params):
    raws = [person(subject) for subject in ("ann", "bob", "cy")]
    raws[0].info["bads"], raws[1].info["bads"] = ["E1"], ["E6"]
    raws[2].reorder_channels(raws[2].ch_names[::-1])
    return make(name, **params).fit(raws, subjects=["ann", "bob", "cy"]), raws


@pytest.mark.parametrize("name", ESTIMATORS)
def test_components_mean_the_same_in_everyone(name, tmp_path):
    model, raws = fit_group(name)
    before = model.transform(raws[0], subject="ann")
    model.add_subject(person("new"), "new").save(tmp_path / "m")
    model = nica.read_nica(tmp_path / "m")
    np.testing.assert_array_equal(model.transform(raws[0], subject="ann"), before)
    assert len(model.ch_names_) == 12
    found = [
        model.get_sources(raw, subject=s).get_data()
        for raw, s in zip([*raws, person("new")], TRUE, strict=True)
    ]
    matches = np.array(
        [np.corrcoef(x, true.T)[:3, 3:] for x, true in zip(found, TRUE.values(), strict=True)]
    )
    if name != "LinearICA":
        # An innovation is only the new part of its source.
        assert np.abs(matches).max(axis=2).min() > (0.55 if name == "IIA" else 0.89)
    assert_close(matches, np.broadcast_to(matches[0], matches.shape), 0.25)


def test_runs_of_one_person_share_an_alignment():
    first, second = person("ann").crop(0, 29.99), person("ann").crop(30)
    model = make("TCL").fit([first, person("bob"), second], subjects=[7, 3, 7])
    assert model.subjects_ == [7, 3]
    assert model.has_seen(second, subject=7)
    assert not model.has_seen(person("cy"), subject=7)


def test_labels_can_stay_out_of_the_file(tmp_path):
    model, raws = fit_group("TCL")
    model.save(tmp_path / "m", subject_labels=False)
    assert b"bob" not in (tmp_path / "m").read_bytes()
    assert_close(
        nica.read_nica(tmp_path / "m").transform(raws[1], subject=1),
        model.transform(raws[1], subject="bob"),
    )


def test_mistakes_with_people_are_named():
    model, raws = fit_group("LinearICA")
    for subject in (None, "eve"):
        with pytest.raises(ValueError, match=r"'ann', 'bob', 'cy'.*add_subject"):
            model.transform(raws[0], subject=subject)
    with pytest.raises(ValueError, match="already knows"):
        model.add_subject(raws[0], "ann")
    with pytest.raises(ValueError, match="sampling rate"):
        model.add_subject(person("new").resample(50), "new")
    with pytest.raises(ValueError, match="only 0 of the group's 12"):
        model.add_subject(person("new").rename_channels(str.lower), "new")
    with pytest.raises(ValueError, match="2 labels for 3"):
        make("TCL").fit(raws, subjects=[1, 2])
    with pytest.raises(ValueError, match="needs a group model"):
        make("LinearICA").fit(raws[0]).add_subject(raws[1], "bob")
    assert model.subjects_ == ["ann", "bob", "cy"]


@pytest.mark.parametrize("estimator", [nica.TCL, nica.HMMNICA])
def test_who_it_is_does_not_count_as_nonstationarity(estimator):
    rng = np.random.default_rng(0)
    people = [rng.normal(size=(4000, 4)) @ rng.normal(size=(4, 4)) for _ in range(4)]
    raws = [mne.io.RawArray(x.T, mne.create_info(4, 100.0, "eeg")) for x in people]
    raws[1].info["bads"] = ["2"]
    assert not estimator(n_layers=1, random_state=0).fit(raws, subjects=range(4)).identified_


def test_decoding_leaves_one_person_out():
    model, raws = fit_group("TCL", n_layers=1)
    epochs = []
    for seed, (name, rest) in enumerate(zip(model.subjects_, raws, strict=True)):
        true = np.random.default_rng(seed).normal(size=(3000, 3))
        true[np.arange(3000) // 100 % 2 == 1, 0] *= 2
        epochs.append(make_epochs(person(name, true)))
        epochs[-1].info["bads"] = rest.info["bads"]
    result = nica.compare(
        model,
        epochs,
        subjects=model.subjects_,
        baselines="all",
        fit_on=raws,
        fit_subjects=model.subjects_,
    )
    assert result["TCL"].folds.tolist() == [0] * 30 + [1] * 30 + [2] * 30
    assert result["TCL"].subject_scores.index.tolist() == ["ann", "bob", "cy"]
    assert result["TCL"].subject_scores.min() > 0.9
    assert (result["TCL"].transductive, result["sensors"].transductive) == (False, True)
    assert len(result.paired_tests()) == 8


@pytest.mark.parametrize("name", ["TCL", "PCL", "HMMNICA"])
def test_surrogates_tell_structure_from_noise(name):
    raw = make_raw(n_times=5000)
    noise = with_data(raw, np.random.default_rng(0).normal(size=(6, 5000)))
    real, null = (nica.surrogate_test(make(name, n_layers=1).fit(x), x, 5) for x in (raw, noise))
    assert real.p_value == 1 / 6
    assert real.score > 0.1 + real.null_scores.max()
    assert null.score < 0.02


def test_only_true_sources_are_stable():
    rng, true = np.random.default_rng(0), sources(2, 12_000)
    x = np.column_stack([true, rng.normal(size=(12_000, 8))]) @ rng.normal(size=(10, 10))
    model = nica.TCL(n_layers=1, random_state=0).fit(x)
    table = nica.component_stability(model, x, n_seeds=2)
    is_true = np.abs(np.corrcoef(model.transform(x).T, true.T)[:10, 10:]).max(axis=1) > 0.95
    assert is_true.sum() == 2
    assert table[is_true].min(axis=None) > 0.95
    assert table.loc[~is_true, "between halves"].mean() < 0.7
