"""Permutation tests, against enumeration with SciPy's statistics, and users' tables of people."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from nica_mne.states import labels, permutation
from tests.states.known import describe, noise, random_path

PEOPLE = [f"sub-{i}" for i in range(7)]
GROUPS = list("pcpcpcc")


@pytest.fixture(scope="module")
def states():
    """Seven people with two recordings each."""
    paths = [random_path(300 + 10 * i, 3, 5, i) for i in range(14)]
    return describe([noise(len(p), seed=len(p)) for p in paths], paths, PEOPLE * 2)


def wide(table, column="subject", measure="occupancy"):
    return table.pivot(index="state", columns=column, values=measure).to_numpy()


def check(found, observed, null):
    size, null = np.abs(observed) - 1e-9, np.nan_to_num(np.abs(null))
    assert_allclose(found["t"] if "t" in found else found["F"], observed)
    assert_allclose(found["p"], (null >= size).mean(axis=0))
    assert_allclose(found["p_corrected"], (null.max(axis=1, keepdims=True) >= size).mean(axis=0))


def test_two_groups_and_two_measures(states):
    x = np.vstack([wide(states.subject_table, measure=m) for m in ("occupancy", "lifetime")])

    def t(first):
        return stats.ttest_ind(x[:, first], np.delete(x, first, 1), axis=1, equal_var=False)[0]

    found = states.test(GROUPS, measure=["occupancy", "lifetime"])
    check(found, t([1, 3, 5, 6]), [t(list(own)) for own in combinations(range(7), 4)])
    assert_allclose(found["mean p"], x[:, [0, 2, 4]].mean(axis=1))
    assert found["state"].tolist() == [0, 1, 2] * 2


def test_three_groups(states):
    x = wide(states.subject_table)[:, :6]

    def f(order):
        return stats.f_oneway(*(x[:, np.array(order) == g] for g in range(3)), axis=1)[0]

    order = [0, 0, 1, 1, 2, 2]
    check(states.test([*order, None]), f(order), list(map(f, set(permutations(order)))))


def test_a_covariate_with_missing_values(states):
    x, ages = wide(states.subject_table)[:, [0, 1, 3, 4, 6]], [20, 35, 28, 61, 44]

    def t(order):
        r = np.corrcoef(order, x)[0, 1:]
        return r * np.sqrt(3 / (1 - r**2))

    found = states.test(covariate=["20", 35.0, "n/a", 28, 61, np.nan, 44])
    check(found, t(ages), list(map(t, permutations(ages))))
    assert (found["n_subjects"] == 5).all()


def test_conditions_within_people(states):
    x = wide(states.table, "recording")
    change = x[:, 7:13] - x[:, :6]
    null = [stats.ttest_1samp(change * signs, 0, axis=1)[0] for signs in product([1, -1], repeat=6)]
    check(states.test(conditions=["open"] * 7 + ["closed"] * 6 + [None]), null[0], null)


@pytest.mark.filterwarnings("ignore:.*too small")
def test_people_who_never_visit_a_state_are_permuted_with_their_gap():
    x = noise(3, 8)
    x[0, [0, 5]], x[2, 1:] = np.nan, np.nan

    def t(first):
        pair = x[:2, first], np.delete(x[:2], first, 1)
        return stats.ttest_ind(*pair, axis=1, equal_var=False, nan_policy="omit")[0]

    found = permutation.between_groups(x, "aaaabbbb", "ab", n_permutations=999, rng=0)
    null = [t(list(own)) for own in combinations(range(8), 4)]
    check({name: column[:2] for name, column in found.items()}, null[0], null)
    assert np.isnan(found["p_corrected"][2])


def test_no_difference_is_rejected_at_the_nominal_rate():
    rng, groups = np.random.default_rng(0), "a" * 8 + "b" * 12
    least = [
        permutation.between_groups(x.T, groups, "ab", n_permutations=99, rng=rng)[
            "p_corrected"
        ].min()
        for x in rng.dirichlet(np.geomspace(0.5, 8, 8), (600, 20))
    ]
    assert 0.03 < np.mean(np.array(least) <= 0.05) < 0.07


def test_every_form_of_the_groups_gives_one_result(states):
    expected, by_name = states.test(GROUPS), dict(zip(PEOPLE, GROUPS, strict=True))
    table = pd.DataFrame({"id": PEOPLE, "group": GROUPS})
    for form in [
        dict(reversed(by_name.items())) | {"absent": "x"},
        table.set_index("id")["group"][::-1].astype("category"),
        table["group"].astype("string"),
        np.array(GROUPS * 2),
        [f"{group} " for group in GROUPS],
    ]:
        assert_frame_equal(states.test(form), expected)
    for missing in (None, np.nan, pd.NA, "", "n/a"):
        assert (states.test(by_name | {"sub-1": missing})["n_subjects"] == 6).all()


def test_numbered_people_are_never_matched_by_accident():
    assert labels.of_people("g", {"2": "b", 1.0: "a"}, [1, 2]) == ["a", "b"]
    assert labels.of_people("g", pd.Series(list("abc"))[::-1], [0, 1, 2]) == list("abc")
    with pytest.raises(ValueError, match="may count rows or name subjects"):
        labels.of_people("g", pd.Series(list("abcd")), [1, 2, 3])


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({}, "exactly one of"),
        ({"groups": GROUPS[1:]}, "6 values for 7 people in 14 recordings"),
        ({"groups": {"0": "a"}}, "lacks the subjects 'sub-0'"),
        ({"groups": list("aaaaaaabbbbbbb")}, "use conditions"),
        ({"groups": range(7)}, "use covariate"),
        ({"groups": list("pcPcpcP")}, "several ways"),
        ({"covariate": GROUPS}, "must hold numbers"),
        ({"covariate": [1] * 7}, "not all the same"),
        ({"conditions": GROUPS * 2}, "use groups"),
        ({"groups": GROUPS, "measure": "dwell"}, "measure must be one of"),
    ],
)
def test_wrong_designs_are_named(states, design, message):
    with pytest.raises(ValueError, match=message):
        states.test(**design)


def test_recordings_of_one_person_are_no_sample_and_gaps_are_told():
    trials = [noise(600, seed=i).reshape(30, 20, 3).transpose(0, 2, 1) for i in range(4)]
    paths = [random_path(600, 2, 10, i) for i in range(4)]
    with pytest.raises(ValueError, match="needs several people"):
        describe(trials, paths).test(list("aabb"))
    with pytest.warns(UserWarning, match="Test 'corrected_lifetime'"):
        describe(trials, paths, [1, 2, 3, 4]).test(list("aabb"), measure="lifetime")
