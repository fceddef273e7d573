"""Figures of states, and their section of the report."""

import mne
import numpy as np
from numpy.testing import assert_allclose

import nica_mne as nica
from tests.helpers import make, make_raw
from tests.states.known import as_raw, describe, noise, random_path

TEXT = "<b id=x>$^$"


def test_rows_show_each_person_and_names_stay_text():
    paths = [np.array([0, 2])[random_path(1000, 2, 20, seed)] for seed in range(4)]
    raws = [as_raw(noise(1000, seed=seed), [TEXT, "b", "c"]) for seed in range(4)]
    for raw in raws:
        raw.set_annotations(mne.Annotations([2, 5], 0, f"_{TEXT}"))
    states = describe(raws, paths, [1, 2, 3, 4])
    figure = states.plot(groups=[TEXT, "_b", None, TEXT], show=False)
    figure.canvas.draw()
    first_group, *_ = np.reshape(figure.axes, (3, 6))[2, 3].lines
    assert_allclose(first_group.get_xdata(), [100 * np.mean(paths[i] == 2) for i in (0, 3)])
    assert len(figure.legends[0].texts) == 2
    assert "never visited" in [text.get_text() for text in figure.axes[6].texts]
    figure = states.plot_events(show=False)
    figure.canvas.draw()
    assert figure.legends[0].texts[0].get_text().endswith("(8 trials)")
    states.plot_coherence(show=False).canvas.draw()


def test_the_report_has_the_rows_and_the_table():
    raws, people = [make_raw(seed=seed) for seed in range(2)], [TEXT, "b"]
    model = make("HMMNICA", n_layers=1).fit(raws, subjects=people)
    model.agreement_ = 0.62
    page = "".join(nica.make_report(model, raws, subjects=people, picks=[]).html)
    share = np.mean(model.predict(raws[1], subject="b") == 0)
    assert f"{share:.3f}" in page[page.index("Occupancy in each recording") :]
    assert "States 0 to 4" in page
    assert "62% of the samples. Another seed" in page
    assert "<b id=x>" not in page
