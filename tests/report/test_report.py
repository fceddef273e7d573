"""The HTML report, as text and in a browser."""

import html
import os
import re
import shutil

import matplotlib.pyplot as plt
import mne
import pytest

import nica_mne as nica
from tests.helpers import ESTIMATORS, make, make_epochs, make_raw

CHANNEL, EVENT, PERSON = "<b id=x>A&amp;", "<img src=x onerror=alert(1)> $^$", "</td><i id=x>"


def text_of(report):
    assert not plt.get_fignums()
    return html.unescape(re.sub(r"\s+", " ", re.sub(r"<[^>]*>", " ", "".join(report.html))))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_saved_model_alone_gives_a_report_that_says_what_ran(name, tmp_path):
    model = make(name).fit(make_raw())
    model.exclude = [2]
    model.save(tmp_path / "m")
    text = text_of(nica.make_report(nica.read_nica(tmp_path / "m")))
    assert "30 s of 6 channels (0-50 Hz, sampled at 100 Hz)" in text
    assert re.search(r"3 components were estimated with [^.]+ \(\D+ \d{4}\)", text)
    assert "marked for removal: 2." in text
    if hasattr(model, "candidates_") and model.n_layers_ > 1:
        assert re.search(rf"A network of {model.n_layers_} layers [^.]+ steps and kept", text)


def test_losses_controls_and_a_linear_result_are_stated(tmp_path):
    raw = make_raw()
    raw.info["bads"] = ["CH4"]
    raw.annotations.append(3, 2.5, "BAD")
    raw[:, -50:] = 0
    raw.save(tmp_path / "a_raw.fif")
    raw = mne.io.read_raw(tmp_path / "a_raw.fif")
    model = make("TCL", n_layers=1).fit(raw)
    controls = {
        "surrogates": nica.surrogate_test(model, raw, 3),
        "stability": nica.component_stability(model, raw, 1),
    }
    text = text_of(nica.make_report(model, raw, picks=[], **controls))
    assert not raw.preload
    assert "30.0 s 2.5 s 5 'CH4' none" in text
    assert "though not BAD 0.5 s" in text
    assert "the linear form of time-contrastive learning" in text
    assert "No network was trained" in text
    assert "p = 0.250" in text
    assert "between halves" in text


def test_the_page_works_offline_and_names_stay_text(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    raws = [make_raw(seed=seed).rename_channels({"CH0": CHANNEL}) for seed in (0, 1)]
    raws[1].info["bads"] = [CHANNEL]
    trials = [make_epochs(raw) for raw in raws]
    for epochs in trials:
        epochs.event_id = {EVENT: 1, "b": 2}
    subjects = [PERSON, "b"]
    model = make("HMMNICA").fit(raws, subjects=subjects)
    with pytest.raises(ValueError, match="needs subjects"):
        nica.make_report(model, raws)
    report = nica.make_report(
        model,
        raws,
        subjects=subjects,
        comparison=nica.compare({CHANNEL: model}, trials, subjects=subjects),
        title=EVENT,
        description=PERSON,
        epochs=trials[0],
        picks=[0],
    )
    report.save(tmp_path / "report.html", open_browser=False)

    events = []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(offline=True)
        for event in "pageerror", "dialog", "requestfailed":
            page.on(event, lambda what: events.append(what))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title() == EVENT
        for name in CHANNEL, EVENT, PERSON:
            expect(page.locator("#content")).to_contain_text(name)
        assert page.locator("#x, img[src=x]").count() == 0
        widths = page.locator("#content img").evaluate_all("all => all.map(i => i.naturalWidth)")
        assert len(widths) >= 9
        assert min(widths) >= 300
        assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
        page.locator("#toc").get_by_text("Methods").click()
        expect(page.get_by_text("components were estimated with")).to_be_in_viewport()
    assert not events
