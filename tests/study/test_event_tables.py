"""Event tables as people, Windows and spreadsheets save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nica_mne.study.event_table import read_event_table

CLEAN = "onset,duration,trial_type\n0.5,1.5,left\n12.25,0,Größe\n1200,0,7\n"
EXPECTED = [(0.5, 1.5, "left"), (12.25, 0, "Größe"), (1200, 0, "7")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "events.csv"

    def read(content, column=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        events = read_event_table(path, column)
        return list(zip(events.onset, events.duration, events.description, strict=True))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("ö", "o\u0308"),
        CLEAN.replace(",", "\xa0;"),
        CLEAN.replace(",", "\t").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Study 4, day 2,,\n,,\n" + CLEAN.replace("left\n", "left\n\n,,\n") + ",,\n",
        CLEAN.replace(",", " , ").replace("\n", ",,\n"),
        CLEAN.replace("onset,duration,trial_type", "Onset (s),DURATION,Trial Type"),
        CLEAN.replace("left\n", "left\nonset,duration,trial_type\n3,0,n/a\nN/A,0,left\n"),
        CLEAN.replace(",0,", ",,").replace("1200", "1.20E+03").replace(",7", ",7.0"),
        'description,onset [ms],duration\n7,1200000,n/a\nleft,500,"1,5"\nGröße,12250,0\n',
        "onset,duration,trial_type,value\n0.5,1.5,n/a,left\n12.25,0,n/a,Größe\n1200,0,n/a,7",
    ],
)
def test_other_forms_read_as_the_clean_one(text, read):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (b"PK\x03\x04\x14\x00\xff\xfe", "CSV UTF-8"),
        ("", "no column 'onset'"),
        (CLEAN.replace("onset", "sample"), "no column 'onset'"),
        (CLEAN.replace("trial_type", "hand"), "'hand' with --label-column"),
        (CLEAN.replace("duration", "onset"), "column twice"),
        (CLEAN.replace(".", ","), "Line 2 .* more cells"),
        (CLEAN.replace("1200", '"1,200"'), "Line 4 .*'1,200'.* thousands"),
        ("onset\tlabel\n200\ta\n1,200\tb\n", "Line 3 .* thousands"),
        ("onset (ms);label\n500;a\n1.200;b\n", "Line 3 .* thousands"),
        ("onset;label\n0,5;a\n1.200;b\n", "thousands"),
        (CLEAN.replace("12.25", "00:12.25"), "Line 3 .* where a number"),
        (CLEAN.replace("12.25", "NaN"), "Line 3 .* where a number"),
        (CLEAN.replace("Größe", ""), "Line 3 .* no trial_type"),
        (CLEAN + ",1.5,Total\n", "Line 5 .* no onset"),
        (CLEAN.replace("left", '"left'), "quotation mark"),
    ],
)
def test_doubtful_tables_name_the_cause(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


@given(
    st.dictionaries(st.integers(0, 10**6), st.from_regex(r'x ?[a-z,;"é]{0,5}y', fullmatch=True)),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_what_a_csv_writer_wrote_comes_back(read, rows, separator, point):
    text = io.StringIO()
    cells = [(name, f"{onset / 100:.2f}".replace(".", point)) for onset, name in rows.items()]
    csv.writer(text, delimiter=separator).writerows([("hand", "onset"), *cells])
    assert read(text.getvalue(), "Hand") == [(t / 100, 0, rows[t]) for t in sorted(rows)]
