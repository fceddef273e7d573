"""The table of components, as people edit it and spreadsheets save it."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nica_mne as nica
from nica_mne.study.component_table import follow_table, make_table, model_code
from tests.helpers import make_raw


@pytest.fixture(scope="module")
def model():
    return nica.LinearICA(method="pca").fit(make_raw())


@given(
    bad=st.sets(st.integers(0, 5), max_size=5),
    rows=st.permutations(range(6)),
    columns=st.permutations(range(6)),
    separator=st.sampled_from("\t,;"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    spelling=st.sampled_from(["{}", "{}.0", "{},00", "{:E}", "ICA{:03}"]),
)
def test_any_way_of_saving_gives_the_same_choice(
    model, tmp_path_factory, bad, rows, columns, separator, encoding, line_end, case, spelling
):
    table = make_table(model, bad, {2: 'Größe; "odd", bad\nsee notes'})
    table["component"] = table["component"].map(spelling.format)
    table = table.map(case, "ignore").rename(columns=case).iloc[rows, columns]
    path = tmp_path_factory.mktemp("table") / "components.csv"
    text = table.to_csv(sep=separator, index=False, lineterminator=line_end)
    path.write_bytes(f"My study{line_end * 2}{text}{separator * 5}".encode(encoding))
    follow_table(model, path)
    assert model.exclude == sorted(bad)
    assert list(model.labels_.values()) == [[2]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.replace("bad", "bda"), "Line 3 of .* 'bda'"),
        (lambda x: x.replace("bad", ""), "Line 3 of .* status ''"),
        (lambda x: x.assign(component=range(1, 7)), "Line 7 of .* from 0 to 5"),
        (lambda x: x.drop(1), "no row for component 1"),
        (lambda x: pd.concat([x, x[1:2].assign(status="good")]), "Line 8 .* second"),
        (lambda x: x.assign(Status="good"), "'status' twice"),
        (lambda x: x.assign(status="bad"), "every component"),
        (lambda x: x.assign(model="abc"), "another model"),
        (lambda x: x.drop(columns="model"), "which model it is for"),
        (lambda x: x.drop(columns="status"), "no columns 'component' and 'status'"),
    ],
)
def test_a_doubtful_table_is_refused(change, message, model, tmp_path):
    change(make_table(model, [1], {})).to_csv(tmp_path / "components.csv", index=False)
    with pytest.raises(ValueError, match=message):
        follow_table(model, tmp_path / "components.csv")


def test_the_code_stands_for_the_fit_alone(tmp_path):
    raws = [make_raw(seed=seed) for seed in range(3)]
    model = nica.LinearICA(method="pca").fit(raws[:2], subjects=[0, 1])
    code = model_code(model)
    model.add_subject(raws[2], 2).exclude = [1]
    model.save(tmp_path / "m.safetensors")
    assert model_code(nica.read_nica(tmp_path / "m.safetensors")) == code
    assert model_code(model.fit(raws, subjects=[0, 1, 2])) != code
    assert code.isalpha()
