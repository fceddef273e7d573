"""Features, folds, the SVM and its statistics."""

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.metrics import balanced_accuracy_score

import nica_mne as nica
from nica_mne.decoding.features import Features
from nica_mne.decoding.permutations import permute_blocks
from nica_mne.decoding.splits import NoValidSplitError, make_folds
from nica_mne.decoding.trials import gather
from tests.decoding.trials import INFO, PCA, drifting, trials
from tests.helpers import make_epochs, make_raw


@pytest.mark.parametrize("effect", ["evoked", "induced"])
def test_defaults_catch_both_kinds_of_response(effect):
    result = nica.decode(PCA, trials(effect))
    assert result.score > 0.9
    assert result.classes.tolist() == ["off", "on"]
    assert result.confusion.sum(axis=1).tolist() == [30, 30]
    assert result.score == pytest.approx(balanced_accuracy_score(result.labels, result.predictions))
    assert result.to_data_frame()["score"].tolist() == result.fold_scores.tolist()
    assert (result.p_value, result.transductive, len(result.plot().axes)) == (None, False, 1)


def test_a_permutation_is_scored_as_the_true_labels_are(monkeypatch):
    epochs, groups, drawn = trials("evoked", size=0.3), np.arange(60) // 15, []

    def spy(*arguments):
        drawn.extend(permute_blocks(*arguments))
        return drawn

    monkeypatch.setattr("nica_mne.decoding.permutations.permute_blocks", spy)
    null = nica.decode(PCA, epochs, groups=groups, n_permutations=60).null_scores
    for i in (0, 48, 49, 59):
        assert null[i] == pytest.approx(
            nica.decode(PCA, epochs, drawn[i], groups, n_permutations=0).score
        )


def test_power_lands_in_its_band():
    x = np.sin(2 * np.pi * np.array([10, 20])[:, None, None] * np.arange(200) / 100)
    power = Features("power", None, 100.0, (8, 30))(x)["power"]
    assert power.shape == (2, 2)
    assert (np.diag(power) - np.diag(power[:, ::-1]) > 5).all()


def test_a_folds_own_labels_never_reach_its_svm():
    epochs, groups = trials("evoked", size=0.3), np.arange(60) // 15
    labels = epochs.events[:, 2]
    results = [
        nica.decode(PCA, epochs, y, groups)
        for y in (labels, np.where(groups == 0, 3 - labels, labels))
    ]
    assert results[0].chosen[0] == results[1].chosen[0]
    assert (results[0].predictions[:15] == results[1].predictions[:15]).all()


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 6)), min_size=4, max_size=40))
def test_default_folds_are_contiguous_and_keep_blocks_whole(blocks):
    labels = np.repeat(*np.transpose(blocks))
    assume(2 <= len(set(labels)) <= len(labels) // 2)
    own = gather(np.zeros((len(labels), 1, 2)), labels, None, None)
    firsts = labels[np.r_[True, np.diff(labels) != 0]]
    if min(np.unique(firsts, return_counts=True)[1]) < 2:
        with pytest.raises(NoValidSplitError, match="one block"):
            make_folds(own)
        return
    folds = make_folds(own)
    assert np.concatenate([fold.test for fold in folds]).tolist() == list(range(len(labels)))
    could = any(set(firsts[:i]) == set(firsts[i:]) for i in range(len(firsts)))
    for train, test in folds:
        assert not set(own.blocks[train]) & set(own.blocks[test])
        assert set(labels[train]) == set(labels)
        assert set(labels[test]) == set(labels) or not could
    (permuted,) = permute_blocks(own, folds, 1, np.random.default_rng(0))
    assert all(set(permuted[fold.test]) == set(own.labels[fold.test]) for fold in folds)


@pytest.mark.parametrize("rate", [100, 25])
def test_overlapping_trials_are_left_out_of_training(rate):
    raw = make_raw()
    events = mne.make_fixed_length_events(raw, duration=1, overlap=0.75)
    events[:, 2] = 1 + np.arange(len(events)) // 6 % 2
    epochs = mne.Epochs(raw, events, None, 0, 0.99, baseline=None, preload=True).resample(rate)
    onsets = epochs.events[:, 0]
    for train, test in make_folds(gather(epochs, None, None, None)):
        assert np.abs(onsets[train][:, None] - onsets[test]).min() == 100


@pytest.mark.parametrize(
    ("sizes", "cuts"),
    [
        ([4, 8, 4, 4] * 5, range(0, 100, 4)),
        ([5, 7, 4, 9] * 4, None),
        ([1, 2, 1, 1] * 20, range(100)),
    ],
)
def test_permutations_move_the_blocks_of_the_design(sizes, cuts):
    labels = np.repeat(np.arange(len(sizes)) % 2, sizes)
    own, rng = gather(np.zeros((100, 1, 2)), labels, None, None), np.random.default_rng(0)
    permuted = permute_blocks(own, make_folds(own), 60, rng)
    changes = np.flatnonzero(np.diff(permuted).any(axis=0)) + 1
    assert changes.tolist() == (list(cuts)[1:] if cuts else np.cumsum(sizes)[:-1].tolist())


def test_folds_follow_time_not_the_order_given():
    epochs = trials("evoked")
    order = np.argsort(epochs.events[:, 2], kind="stable")
    np.testing.assert_array_equal(
        nica.decode(PCA, epochs[order]).folds, nica.decode(PCA, epochs).folds[order]
    )


def test_ways_to_give_labels_and_groups():
    epochs, runs = trials("evoked"), np.arange(60) // 20
    epochs.metadata = pd.DataFrame(
        {"run": runs, "day": runs, "side": np.where(epochs.events[:, 2] == 1, "off", "on")}
    )
    parts, expected = (
        [epochs[runs == run] for run in range(3)],
        nica.decode(PCA, epochs, groups=runs),
    )
    assert expected.folds.tolist() == runs.tolist()
    for result in (
        nica.decode(PCA, epochs, "side", "day"),
        nica.decode(PCA, epochs, groups="run"),
        nica.decode(PCA, parts, groups="run"),
        nica.decode(PCA, parts, groups=["x", "y", "z"]),
    ):
        assert (result.predictions == expected.predictions).all()


def test_groups_of_one_class_share_folds():
    x, labels = drifting(0)
    result = nica.decode(PCA, x, labels, np.arange(48) // 4, n_permutations=0)
    assert all(set(labels[result.folds == fold]) == {0, 1} for fold in result.folds)
    assert (result.folds.reshape(12, 4).std(axis=1) == 0).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"y": np.arange(60) // 30}, "No valid split"),
        ({"y": np.zeros(60)}, "1 class"),
        ({"y": np.arange(59) % 2}, "60 trials"),
        ({"y": [np.nan, *np.arange(59) % 2]}, "missing for trial 0"),
        ({"y": "side"}, "not a column"),
        ({"groups": np.zeros(60)}, "one group"),
        ({"groups": "subject"}, "needs subjects"),
        ({"bands": [(70, 80)]}, "holds none"),
        ({"C": -1}, "C must"),
    ],
)
def test_refusals_name_their_cause(params, message):
    with pytest.raises(ValueError, match=message):
        nica.decode(PCA, trials(None), **params)


def test_unfitted_models_and_continuous_data_are_refused():
    with pytest.raises(NotFittedError, match="Fit the model first"):
        nica.decode(nica.TCL(), trials(None))
    with pytest.raises(TypeError, match="takes Epochs"):
        nica.decode(PCA, make_raw())


def test_drift_is_not_decoded_and_the_test_holds_its_level():
    results = [
        nica.decode(PCA, *drifting(seed, 20, 3), n_permutations=19, random_state=seed)
        for seed in range(60)
    ]
    assert np.mean([result.score for result in results]) < 0.53
    assert sum(result.p_value <= 0.05 for result in results) <= stats.binom.ppf(0.99, 60, 0.05)
    assert 0.4 < np.mean([result.p_value for result in results]) < 0.7


def test_block_designs_show_their_null():
    x, labels = drifting(0, 30)
    x[:, 0, 4:8] += 4 * labels[:, None]
    result = nica.decode(PCA, x, labels)
    assert len(result.null_scores) == 199
    assert result.p_value <= 0.01
    assert "permutation null" in repr(result)
    assert len(result.plot().axes) == 2


def test_having_seen_the_trials_is_marked():
    raw = make_raw().set_eeg_reference(projection=True)
    model = nica.LinearICA(method="pca").fit(raw.copy().crop(0, 14.99))
    epochs = make_epochs(raw, baseline=(0, 0.3))
    assert nica.decode(model, epochs).transductive
    assert not nica.decode(model, epochs[15:]).transductive
    assert "transductive" in repr(nica.compare(model, epochs))


def test_labels_given_as_aux_are_refused():
    seen, fresh = trials("induced"), trials("induced", seed=1)
    model = nica.GCL(n_components=2, n_layers=1, random_state=0).fit(seen, aux="events")
    for function in (nica.decode, nica.compare, nica.learning_curve, nica.decode_over_time):
        with pytest.raises(ValueError, match="gives their labels away"):
            function(model, seen)
    options = {"baselines": ["linear form"], "fit_on": seen}
    with pytest.raises(ValueError, match="needs fit_aux"):
        nica.compare(model, fresh, **options)
    ours, linear = nica.compare(model, fresh, fit_aux="events", **options).values()
    assert ours.chosen == linear.chosen
    assert ours.score == linear.score > 0.9
    with pytest.raises(ValueError, match="aux does not follow"):
        nica.component_stability(model, seen)


def test_compare_runs_every_baseline_on_the_same_folds():
    rest, epochs = (
        mne.io.RawArray(np.hstack(trials("induced", seed=1).get_data()), INFO),
        trials("induced"),
    )
    model = nica.TCL(n_layers=2, max_steps=20, random_state=0).fit(rest)
    assert list(nica.compare([model, PCA], epochs)) == ["TCL", "LinearICA (pca)", "sensors"]
    comparison = nica.compare({"$mine$": model}, epochs, baselines="all", fit_on=rest)
    assert len(comparison) == 9
    assert all((result.folds == comparison["$mine$"].folds).all() for result in comparison.values())
    assert comparison.to_data_frame()["score"].drop("xDAWN").min() > 0.75
    assert comparison["$mine$"].score == nica.decode(model, epochs).score
    assert comparison.plot().axes[0].get_yticklabels()[0].get_text() == r"\$mine\$"
    with pytest.raises(ValueError, match="needs fit_on"):
        nica.compare(model, epochs, baselines=["PCA"])


def test_intervals_and_paired_tests_over_people():
    def person(seed):
        return nica.Comparison(
            {
                name: nica.decode(PCA, trials("evoked", seed=seed, size=size))
                for name, size in (("good", 1), ("poor", 0), ("same", 1))
            }
        )

    each = {f"s{seed}": person(seed) for seed in range(6)}
    joined = nica.Comparison.over_people(each)
    good, poor = (np.array([c[name].score for c in each.values()]) for name in ("good", "poor"))
    assert joined["poor"].interval == pytest.approx(
        stats.ttest_1samp(poor, 0).confidence_interval()
    )
    table = joined.paired_tests()
    assert table.loc["poor", ["low", "high"]].tolist() == pytest.approx(
        stats.ttest_rel(good, poor).confidence_interval()
    )
    assert table["p"].tolist() == [2 / 2**6, 1]
    assert table["p_holm"].tolist() == [4 / 2**6, 1]
    assert each["s0"].paired_tests().loc["poor", "p"] < 0.01


def test_decoding_over_time_finds_when():
    curve = nica.decode_over_time(PCA, trials("evoked").shift_time(-0.2), window=0.2, step=0.2)
    np.testing.assert_allclose(curve.x, [-0.105, 0.095, 0.295, 0.495, 0.695])
    assert curve.scores[2] > 0.9 > 0.7 > np.delete(curve.scores, 2).max()
    assert curve.plot().axes[0].get_xlabel() == "Time (s)"


def test_more_labelled_trials_help():
    curve = nica.learning_curve(PCA, trials("evoked", n=100, size=0.7), sizes=[2, 8, 30])
    assert curve.scores[0] + 0.05 < curve.scores[1] < curve.scores[2]
    with pytest.raises(ValueError, match="only"):
        nica.learning_curve(PCA, trials(None), sizes=[50])


def test_the_layer_experiment_is_contrastive_at_each_depth():
    rest = mne.io.RawArray(np.hstack(trials("induced", seed=1).get_data()), INFO)
    result = nica.layer_experiment(
        rest, trials("induced"), model=nica.TCL(max_steps=20, random_state=0), n_layers=(1, 3)
    )
    assert list(result)[:2] == ["TCL, 1 layer", "TCL, 3 layers"]
    deep = nica.TCL(max_steps=20, random_state=0, n_layers=3, refine=False).fit(rest)
    assert result["TCL, 3 layers"].chosen == nica.decode(deep, trials("induced")).chosen
    assert result["TCL, 3 layers"].score > 0.8


def test_rest_trials_come_from_the_gaps():
    raw = make_raw(first_samp=500).set_annotations(mne.Annotations([6], [1], ["BAD"]))
    onsets = np.array([100, 400, 700, 800, 1100, 2000])
    events = np.c_[onsets + 500, np.zeros(6, int), [1, 1, 1, 1, 1, 7]]
    joined, event_id = nica.add_rest_events(raw, events, {"tone": 1}, -0.2, 0.8)
    assert event_id == {"tone": 1, "rest": 8}
    rest = joined[joined[:, 2] == 8, 0] - 500
    assert len(rest) == 5
    assert all(t + 80 < onset - 20 or t - 20 > onset + 100 for t in rest for onset in onsets)
    assert (
        len(mne.Epochs(raw, joined, event_id, -0.2, 0.8, baseline=None, preload=True)["rest"]) == 5
    )
    with pytest.raises(ValueError, match=r"longest is 0\.79 s"):
        nica.add_rest_events(raw, events[:3], {"tone": 1}, 0, 2)


def test_too_many_features_are_refused_before_any_is_taken(monkeypatch):
    x, labels = np.random.default_rng(0).normal(size=(20, 4, 50)), np.arange(20) % 2
    model = nica.LinearICA(n_components=2, method="pca").fit(x)
    monkeypatch.setattr("nica_mne.decoding.validation.MOST_VALUES", 20 * 100)
    assert nica.decode(model, x, labels).labels.shape == (20,)
    with pytest.raises(ValueError, match="20 trials of 174 features"):
        nica.compare(model, x, labels)
