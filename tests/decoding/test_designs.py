"""Other scores, continuous targets, a separate test set and temporal generalisation."""

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import nica_mne as nica
from benchmarks.null_studies import DESIGNS, study
from nica_mne.decoding.corrections import by_clusters, by_maximum
from nica_mne.decoding.scoring import Scorer
from tests.decoding.trials import INFO, PCA, drifting, trials
from tests.helpers import make_raw


def graded(seed=0, size=1.0):
    """The evoked wave grows with the metadata's "dose"."""
    epochs, dose = trials(None, n=80, seed=seed), np.random.default_rng(seed + 9).normal(size=80)
    x = epochs.get_data()
    x[:, 0, 40:60] += size * dose[:, None]
    return mne.EpochsArray(x, INFO, epochs.events, metadata=pd.DataFrame({"dose": 300 + 50 * dose}))


@given(st.integers(0, 99), st.integers(2, 4))
def test_scores_equal_scikit_learns(seed, n_classes):
    rng = np.random.default_rng(seed)
    truth = np.r_[np.arange(n_classes), rng.binomial(n_classes - 1, 0.3, 30)]
    outputs = rng.normal(size=(2, len(truth), n_classes)).round(1)
    for own in range(2):
        guesses, members = outputs[own].argmax(axis=1), np.eye(n_classes)[truth]
        expected = {
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, guesses),
            "accuracy": metrics.accuracy_score(truth, guesses),
            "f1_macro": metrics.f1_score(truth, guesses, average="macro"),
            "roc_auc": metrics.roc_auc_score(members, outputs[own]),
            "r2": metrics.r2_score(truth, outputs[own, :, 0]),
            "neg_mean_absolute_error": -metrics.mean_absolute_error(truth, outputs[own, :, 0]),
        }
        for name, value in expected.items():
            assert Scorer(name)(truth, outputs)[own] == pytest.approx(value)


@pytest.mark.parametrize(("scoring", "chance"), [("roc_auc", 0.5), ("matthews_corrcoef", 0)])
def test_a_score_runs_through_every_result(scoring, chance):
    epochs = trials("evoked", size=0.6)
    comparison = nica.compare(PCA, epochs, scoring=scoring, n_permutations=19)
    result = comparison["LinearICA (pca)"]
    expected = {
        "roc_auc": metrics.roc_auc_score(result.labels == "on", result.decisions[:, 1]),
        "matthews_corrcoef": metrics.matthews_corrcoef(result.labels, result.predictions),
    }
    assert result.score == pytest.approx(expected[scoring])
    assert result.p_value == 0.05
    assert result.chance == pytest.approx(chance, abs=0.05)
    assert result.null_scores.mean() == pytest.approx(chance, abs=0.1)
    assert comparison.paired_tests()["p"].between(0, 1).all()
    assert comparison.plot().axes[0].get_xlabel() == Scorer(scoring).heading
    curve = nica.decode_over_time(PCA, epochs, window=1.0, scoring=scoring)
    assert curve.scores == pytest.approx([result.score])


def test_a_continuous_target_is_predicted_in_its_own_unit():
    result = nica.decode(PCA, graded(), "dose", n_permutations=19)
    assert result.score == pytest.approx(metrics.r2_score(result.labels, result.predictions))
    assert (result.score > 0.85, result.chance, result.p_value) == (True, 0, 0.05)
    assert "R²" in repr(result)
    assert result.plot().axes[0].get_ylabel() == "Predicted"
    assert abs(nica.decode(PCA, graded(size=0), "dose").score) < 0.1
    comparison = nica.compare(PCA, graded(), "dose", baselines="all")
    assert min(comparison["sensors"].score, comparison["xDAWN"].score) > 0.8
    assert comparison.paired_tests().loc["CSP", "p"] < 0.01
    assert nica.decode_over_time(PCA, graded(), "dose", window=0.2, step=0.2).scores.argmax() == 2
    few, many = nica.learning_curve(PCA, graded(), "dose", sizes=[4, 60]).scores
    assert few + 0.3 < many


def test_one_huge_trial_does_not_ruin_a_regression():
    epochs = graded(1).apply_function(
        lambda x: x * np.r_[1e3, np.ones(79)][:, None, None], channel_wise=False
    )
    assert nica.decode(PCA, graded(), "dose", test=epochs).score > 0.3


def test_numbers_that_repeat_are_classes_unless_the_score_says_otherwise():
    epochs = graded()
    levels = pd.qcut(epochs.metadata["dose"], 4, labels=False).to_numpy() / 2
    assert nica.decode(PCA, epochs, levels).classes.tolist() == [0, 0.5, 1, 1.5]
    assert nica.decode(PCA, epochs, levels, scoring="r2").score > 0.6


def test_a_value_for_each_person_is_predicted_across_people():
    ages, people = [20, 61, 35, 48, 73, 27, 55, 41], list("abcdefgh")
    parts = [trials(None, 10, seed) for seed in range(8)]
    parts = [
        x.apply_function(lambda x, a=age: x * a / 40) for x, age in zip(parts, ages, strict=True)
    ]
    with pytest.raises(ValueError, match="pass scoring='r2'"):
        nica.decode(PCA, parts, ages, subjects=people)
    comparison = nica.compare(PCA, parts, ages, subjects=people, scoring="r2", n_permutations=19)
    result = comparison["LinearICA (pca)"]
    assert (result.score > 0.8, result.p_value, result.interval) == (True, 0.05, None)
    assert comparison.paired_tests()["p"].between(0, 1).all()
    assert comparison.plot().axes[0].get_xlabel() == "R²"


def test_a_separate_test_set_is_scored_as_a_fold_would_be():
    first, second = trials("evoked", size=0.5), trials("evoked", 40, seed=1, size=0.5)
    result = nica.decode(PCA, first, test=second, n_permutations=39)
    both = nica.decode(PCA, [first, second], groups="run")
    np.testing.assert_allclose(result.decisions, both.decisions[60:], atol=1e-6)
    assert (len(result.labels), result.p_value) == (40, 1 / 40)
    assert "separate test set" in repr(result)
    swapped = nica.decode(
        PCA, first, test=second, test_y=np.where(second.events[:, 2] == 1, "on", "off")
    )
    assert swapped.score == pytest.approx(1 - result.score)
    assert nica.decode(PCA, graded(), "dose", test=graded(1)).score > 0.85
    assert len(nica.compare(PCA, first, test=second, baselines="all").paired_tests()) == 4
    assert nica.decode_over_time(PCA, first, test=second, window=1.0).scores == [result.score]


def test_a_test_set_that_leaks_is_refused():
    epochs = trials("evoked")
    with pytest.raises(ValueError, match="same trials"):
        nica.decode(PCA, epochs, test=epochs[:30].filter(None, 30))
    x, labels = drifting(0, 12, 8)
    blocks = mne.EpochsArray(x, INFO, np.c_[50 * np.arange(96), 0 * labels, labels + 1])
    with pytest.raises(ValueError, match="share samples, or blocks"):
        nica.decode(PCA, blocks[::2], test=blocks[1::2])
    assert len(nica.decode(PCA, blocks[:64], test=blocks[64:]).labels) == 32
    with pytest.raises(ValueError, match="one block"):
        nica.decode(PCA, drifting(1, 12, 8)[0][:16], np.arange(16) // 8, test=x, test_y=labels)


def test_only_the_test_set_must_be_new_to_the_model():
    seen, fresh = trials("induced"), trials("induced", seed=1)
    model = nica.GCL(n_components=2, n_layers=1, random_state=0).fit(seen, aux="events")
    assert not nica.decode(model, seen, test=fresh).transductive
    with pytest.raises(ValueError, match="gives their labels away"):
        nica.decode(model, fresh, test=seen)


def test_overlapping_trials_give_no_continuous_target_away():
    raw = make_raw()
    model = nica.LinearICA(method="pca").fit(raw)
    epochs = mne.make_fixed_length_epochs(raw, 1, overlap=0.9, preload=True)
    slow = np.convolve(np.random.default_rng(0).normal(size=len(epochs)), np.ones(9), "same")
    result = nica.decode(model, epochs, slow, n_permutations=0)
    assert result.score < 0.1


def test_generalisation_tells_a_lasting_response_from_a_changing_one():
    rng = np.random.default_rng(0)
    labels, x = rng.permutation(60) % 2, rng.normal(size=(60, 4, 100))
    x[:, 0, 20:60] += labels[:, None]
    x[:, 1, 60:80] += labels[:, None]
    epochs, options = mne.EpochsArray(x, INFO), {"window": 0.2, "step": 0.2, "scoring": "roc_auc"}
    expected = np.zeros((5, 5), bool)
    expected[1:3, 1:3] = expected[3, 3] = True
    result = nica.decode_over_time(
        PCA, epochs, labels, generalize=True, n_permutations=39, **options
    )
    assert ((result.p_values <= 0.05) == expected).all()
    assert result.to_data_frame()["score"].iloc[8] == result.scores[1, 3]
    assert result.plot().axes[0].get_ylabel() == "Training time (s)"
    curve = nica.decode_over_time(
        PCA, epochs, labels, correction="cluster", n_permutations=39, **options
    )
    np.testing.assert_allclose(curve.scores, result.scores.diagonal())
    assert ((curve.to_data_frame()["p"] <= 0.05) == expected.diagonal()).all()


@pytest.mark.parametrize("correct", [by_maximum, by_clusters])
def test_corrections_hold_the_family_wise_rate(correct):
    scores = np.random.default_rng(0).normal(size=(100, 6, 6)).cumsum(axis=2).round(1)
    # Each labelling is as likely to be the true one.
    least = np.array([correct(np.roll(scores, i, axis=0)).min() for i in range(100)])
    assert 3 <= (least <= 0.05).sum() <= 5


@pytest.mark.parametrize("design", [name for name in DESIGNS if "target" in name or "test" in name])
def test_drift_is_no_effect_in_any_design(design):
    gains, p = np.transpose([own for seed in range(12) if (own := study(design, seed, 19))])
    assert gains.mean() < 0.08
    assert (p <= 0.1).sum() <= stats.binom.ppf(0.99, len(p), 0.1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"scoring": "auc"}, "Did you mean 'roc_auc'"),
        ({"scoring": "neg_log_loss"}, "needs probabilities"),
        ({"scoring": "r2"}, "needs numbers as y"),
        ({"scoring": "f1", "y": np.arange(60) % 3}, "does not suit 3 classes"),
        ({"scoring": "roc_auc", "y": np.arange(60.0)}, "counts as continuous"),
        ({"y": [np.inf, *range(59)]}, "infinity"),
        ({"features": ["power", "auto"]}, "Each of features"),
        ({"test_y": [0, 1]}, "test, which is missing"),
        ({"test": "fresh", "y": np.arange(60) % 2}, "as test_y"),
        ({"test": "fresh", "test_y": np.arange(60) % 2}, "the same classes"),
        ({"test": "fresh", "groups": "run"}, "give one of them"),
    ],
)
def test_refusals_name_their_cause(params, message):
    fresh = {"test": trials(None, seed=1)} if "test" in params else {}
    with pytest.raises(ValueError, match=message):
        nica.decode(PCA, trials(None), **params | fresh)
