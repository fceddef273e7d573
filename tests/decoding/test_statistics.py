"""The permutation test with few blocks, and components that are excluded."""

from math import comb

import mne
import numpy as np
import pytest

import nica_mne as nica
from nica_mne.decoding.permutations import permute_freely
from nica_mne.decoding.trials import gather

SCALES = np.array([[4.0], [3], [2], [1]])
REST = mne.io.RawArray(
    SCALES * np.random.default_rng(0).normal(size=(4, 3000)),
    mne.create_info(4, 100.0, "eeg"),
    verbose="error",
)


def pca():
    return nica.LinearICA(method="pca").fit(REST)


def blocks(order, size=6):
    labels = np.repeat(list(map(int, order)), size)
    x = np.random.default_rng(1).normal(size=(len(labels), 4, 50))
    return x * np.where(labels, 5, 1)[:, None, None], labels


@pytest.mark.parametrize("order", ["010101", "011001", "01010101", "01101001", "0101010101"])
def test_a_perfect_effect_gets_the_least_p_that_its_blocks_allow(order):
    result = nica.decode(pca(), *blocks(order), features="power")
    assert result.score == 1
    assert result.p_value == pytest.approx(2 / comb(len(order), len(order) // 2))


def test_so_does_one_in_runs_of_two_blocks():
    x, labels = blocks("011001")
    assert nica.decode(pca(), x, labels, np.arange(36) // 12).p_value == pytest.approx(0.1)


def test_each_order_is_scored_as_if_it_were_the_true_one():
    model, (x, labels) = pca(), blocks("01010101")
    x = np.random.default_rng(2).normal(size=x.shape)
    null = nica.decode(model, x, labels).null_scores
    orders = permute_freely(gather(x, labels, None, None), 199, 255, np.random.default_rng(0))
    assert len({own.tobytes() for own in [labels, *orders]}) == 70
    assert all((own.reshape(8, 6).std(axis=1) == 0).all() for own in orders)
    for i in (8, 20, 25, 50):
        assert null[i] == pytest.approx(nica.decode(model, x, orders[i], n_permutations=0).score)


@pytest.mark.parametrize("as_array", [False, True])
def test_an_excluded_component_drives_no_score(as_array):
    model, rng = pca(), np.random.default_rng(0)
    labels, x = rng.permutation(80) % 2, SCALES * rng.normal(size=(80, 4, 50))
    x += 3 * labels[:, None, None] * np.outer(model.patterns_[:, 0], np.hanning(50))
    data, before = x if as_array else mne.EpochsArray(x, REST.info), x.copy()

    def scores():
        baselines = ["sensors", "tangent space", "linear ICA"]
        results = nica.compare(model, data, labels, baselines=baselines, fit_on=REST).values()
        return [
            *(result.score for result in results),
            nica.decode_over_time(model, data, labels, window=0.25).scores.max(),
            nica.learning_curve(model, data, labels, sizes=[20]).scores[0],
        ]

    assert min(scores()) > 0.8
    model.exclude = [0]
    assert max(scores()) < 0.67
    np.testing.assert_array_equal(x if as_array else data.get_data(), before)
    model.exclude = [0, 1, 2, 3]
    with pytest.raises(ValueError, match="lists every component"):
        nica.decode(model, data, labels)
