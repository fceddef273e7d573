"""Maps and figures, for every estimator."""

from functools import cache

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest

import nica_mne as nica
from nica_mne.adapters.layout import flat_positions
from nica_mne.core.networks.demixers import Demixer, Residual
from nica_mne.estimators.untrained import UntrainedNetwork
from nica_mne.unmixing.fitting import Solution
from tests.helpers import ESTIMATORS, assert_close, make, make_epochs, make_raw, with_data
from tests.recordings import blinking, placed

every = pytest.mark.parametrize("name", ESTIMATORS)


@cache
def fitted(name):
    return make(name).fit(blinking()[0])


class Folded(UntrainedNetwork):
    """The magnitude of the first principal component, and the second as it is."""

    def _demix(self, data):
        arrays = {
            "entry": np.eye(2)[None],
            "up": np.array([[[[-1.0, 0, 0], [0, 0, 0]]]]),
            "down": np.array([[[[2.0, 0], [0, 0]]]]),
            "exit": np.eye(2)[None],
        }
        return Solution(Demixer(np.eye(2), Residual(arrays), np.eye(2)))


def test_a_magnitude_gets_a_power_map_and_a_warning_on_removal():
    fields = np.array([[3.0, -2, 1, 0.5, 0, 0], [0, 0, 0, 0, 1, -1]])
    rng = np.random.default_rng(0)
    data = (rng.normal(size=(20000, 2)) @ fields + 0.01 * rng.normal(size=(20000, 6))).T
    raw = placed(with_data(make_raw(n_times=20000), data))
    model = Folded(n_components=2).fit(raw)
    table = model.describe_components()
    assert table["map"].tolist() == ["pattern", "power"]
    assert_close(table["linearity"], [1, 0], 0.02)
    assert np.abs(model.patterns_[:, 1]).max() < 0.15
    assert_close(np.abs(model.get_components()), np.abs(fields[::-1].T), 0.1)
    assert model.decoder_error_ == pytest.approx((fields[0] ** 2).sum() / (fields**2).sum(), 0.05)
    assert [ax.get_xlabel() for ax in model.plot_components(show=False).axes][1] == "eeg power"
    # Silencing the one ReLU turns |z| into z, and silencing the entry turns it into 0.
    titles = [ax.get_title() for ax in model.plot_first_layer(1, inst=raw, show=False).axes]
    assert [title.split()[1] for title in titles] == ["2", "0"]
    assert_close([float(title.split()[-1]) for title in titles], [1.94, 1], 0.1)
    with pytest.warns(UserWarning, match="lost its sign"):
        model.apply(raw, exclude=[1])


def test_maps_and_their_variance_agree_with_regression():
    raw = make_raw(("eeg", "mag") * 3)
    model = make("TCL", n_layers=1).fit(raw)
    x, sources = raw.get_data().T, model.transform(raw)
    slopes = np.linalg.lstsq(sources, x - x.mean(axis=0))[0].T
    assert_close(model.get_components() / x.std(axis=0)[:, None], slopes / x.std(axis=0)[:, None])
    share = (slopes[1::2] ** 2).sum(axis=0) / x[:, 1::2].var(axis=0).sum()
    assert_close(model.describe_components()["variance mag"], share, 1e-3)
    cleaned = model.apply(raw.copy(), exclude=[0, 2]).get_data("mag")
    share = 1 - cleaned.var(axis=1).sum() / x[:, 1::2].var(axis=0).sum()
    ratio = model.get_explained_variance_ratio(raw, components=[0, 2], ch_type="mag")
    assert ratio == pytest.approx({"mag": share})


@every
def test_linearity_agrees_with_regression(name):
    raw = blinking()[0]
    x = np.column_stack([raw.get_data("eeg").T * 1e5, np.ones(raw.n_times)])
    sources = fitted(name).transform(raw)
    expected = 1 - np.linalg.lstsq(x, sources)[1] / sources.var(axis=0) / len(x)
    assert_close(fitted(name).describe_components()["linearity"], expected, 0.15)


def test_the_flat_map_has_the_nose_up_and_the_left_on_the_left():
    (fp1, c4, o1, cz) = flat_positions(
        placed(make_raw(("eeg",) * 8)).info, ["Fp1", "C4", "O1", "Cz"]
    )
    assert fp1[0] < 0 < 0.7 < fp1[1]
    assert o1[1] < -0.6 < 0.4 < c4[0]
    assert np.hypot(*cz) < 0.2


@every
def test_every_figure_is_drawn_from_the_data(name):
    model, raw = fitted(name), blinking()[0]
    raw.annotations.append([3, 9, 20], [0, 0, 1], ["$a$_", "$a$_", "BAD"])
    sources, before = model.transform(raw), raw.get_data()
    assert [len(ax.images) for ax in model.plot_components(show=False).axes] == [1, 1, 1]

    (ax,) = model.plot_sources(raw, [2], 5, 8, show=False).axes
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["ICA002", "EOG"]
    assert_close(ax.lines[0].get_xdata(), raw.times[500:800])
    assert np.corrcoef(ax.lines[0].get_ydata(), sources[500:800, 2])[0, 1] < -0.999

    (figure,) = model.plot_properties(raw, 1, show=False)
    average = (sources[280:381, 1] + sources[880:981, 1]) / 2
    assert_close(figure.axes[-1].lines[0].get_ydata(), average)
    figure.canvas.draw()

    (ax,) = model.plot_overlay(raw, [0], stop=2, show=False).axes
    change = (before - model.apply(raw.copy(), exclude=[0]).get_data())[0, :200]
    assert_close(ax.lines[0].get_ydata() - ax.lines[6].get_ydata(), 1e6 * change)

    assert all(ax.images for ax in model.plot_first_layer(0, 2, inst=raw, show=False).axes)
    assert len(model.plot_scores([1, 2, 3], show=False).axes[0].patches) == 3
    curves, scores = model.plot_training(show=False).axes
    tried = getattr(model, "candidates_", [])
    assert [bar.get_width() for bar in scores.patches] == [each["score"] for each in tried]
    assert len(curves.lines) == sum(bool(each["history"]) for each in tried)
    np.testing.assert_array_equal(raw.get_data(), before)


@pytest.mark.parametrize("name", ["TCL-contrastive", "HMMNICA"])
@pytest.mark.parametrize("kind", ["array", "trials", "epochs", "group"])
def test_figures_go_into_given_axes_and_need_no_positions(name, kind):
    raw, who = make_raw(), {}
    inst = {"array": raw.get_data().T, "trials": make_epochs(raw).get_data()}.get(kind, raw)
    inst = make_epochs(raw) if kind == "epochs" else inst
    if kind == "group":
        other, who = make_raw(seed=1), {"subject": "a"}
        other.info["bads"] = ["CH2"]
        model = make(name).fit([raw, other], subjects=["a", "b"])
        assert [len(model.get_components(subject=s)) for s in (None, "a", "b")] == [6, 6, 5]
    else:
        model = make(name).fit(inst)
    figure = plt.figure()
    calls = [
        (3, lambda axes: model.plot_components(axes=axes)),
        (1, lambda axes: model.plot_first_layer(0, 1, axes=axes, **who)),
        (1, lambda axes: model.plot_sources(inst, axes=axes, **who)),
        (4, lambda axes: model.plot_properties(inst, 0, axes, **who)[0]),
        (1, lambda axes: model.plot_overlay(inst, [0], axes=axes, **who)),
        (2, model.plot_training),
    ]
    if name == "HMMNICA":
        calls += [(5, lambda axes: model.plot_state_maps(axes=axes)), (1, model.plot_transitions)]
        calls += [(1, lambda axes: model.plot_states(inst, axes=axes, **who))]
    for count, call in calls:
        axes = [figure.add_axes((0, 0, 1, 1)) for _ in range(count)]
        assert call(axes) is figure
        assert all(ax.has_data() for ax in axes)
    assert len(plt.get_fignums()) == 1
    with pytest.raises(ValueError, match="axes must hold 3"):
        model.plot_components(axes=axes[0])


def test_each_channel_type_gets_a_topomap_also_with_half_a_gradiometer_pair():
    info = mne.channels.read_meg_canonical_info("neuromag")
    raw = mne.io.RawArray(np.random.default_rng(0).normal(size=(306, 1000)), info)
    raw.info["bads"] = raw.ch_names[:1]
    model = nica.LinearICA(n_components=2, method="pca").fit(raw)
    axes = model.plot_components(1, show=False).axes
    assert [(ax.get_xlabel().split()[0], len(ax.images)) for ax in axes] == [
        ("grad", 1),
        ("mag", 1),
    ]
    with pytest.raises(ValueError, match="'grad', 'mag'"):
        model.plot_components(ch_type="eeg")


@pytest.mark.parametrize("name", [n for n in ESTIMATORS if hasattr(make(n), "plot_states")])
def test_state_figures_show_the_states(name):
    model, raw = fitted(name), blinking()[0]
    paths = model.predict(raw)[:2000].reshape(2000, -1).T
    image = model.plot_states(raw, show=False).axes[0].images[0].get_array()
    changes = np.diff(image, axis=1).any(axis=(0, 2))
    np.testing.assert_array_equal(changes, np.diff(paths).any(axis=0))
    shares = model.plot_transitions(show=False).axes[0].images[0].get_array()
    assert_close(shares.sum(axis=1), 1)
    assert model.plot_states(make_epochs(raw), show=False).axes[0].images
