"""GCL and IVAE: where aux may come from, what it identifies, and the leak it could cause."""

from datetime import UTC, datetime

import mne
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import nica_mne as nica
from nica_mne.core.models.auxiliary import Unconditional
from nica_mne.core.models.marginal import Marginal
from nica_mne.core.networks.autoencoder import Autoencoder
from nica_mne.datasets import mixings, simulate_gcl
from tests.helpers import assert_close, make_epochs

CLASSES = np.random.default_rng(0).integers(4, size=60)
NAMES = np.array(["rest", "left", "right", "both"])[CLASSES]
PER_SAMPLE = np.repeat(CLASSES, 100)


def task(seed=0, first_samp=0):
    """Give one-second trials whose class sets the sources' power, and those sources."""
    rng = np.random.default_rng(seed)
    levels = np.array([[1, 1, 1], [3, 1, 0.5], [1, 3, 0.5], [0.4, 1, 2]])
    true = rng.normal(size=(6000, 3)) * levels[PER_SAMPLE]
    data = np.vstack([1e-5 * (np.eye(3) + 0.6) @ true.T, PER_SAMPLE])
    info = mne.create_info(["A", "B", "C", "STI"], 100.0, ["eeg"] * 3 + ["stim"])
    return mne.io.RawArray(data, info, first_samp), true


def trials(raw):
    epochs = make_epochs(raw, metadata=pd.DataFrame({"hand": NAMES}))
    epochs.events[:, 2] = 1 + CLASSES
    epochs.event_id = dict(zip(["rest", "left", "right", "both"], range(1, 5), strict=True))
    return epochs


def linear(estimator=nica.GCL, **params):
    return estimator(n_layers=1, random_state=0, **params)


@pytest.mark.parametrize("date", [None, datetime(2020, 5, 17, tzinfo=UTC)])
def test_every_form_of_aux_gives_the_same_model(date):
    raw, true = task(first_samp=777)
    # Samples that no annotation covers are a class too.
    notes = mne.Annotations(np.arange(60.0), 1, NAMES)[CLASSES > 0]
    marked = raw.set_meas_date(date).copy().set_annotations(notes)
    expected = linear().fit_transform(raw, aux=PER_SAMPLE)
    assert nica.mcc(expected, true) > 0.99
    words = np.repeat(NAMES, 100)
    for aux in (
        "annotations",
        notes,
        "STI",
        ["STI"],
        words,
        list(words),
        pd.Series(PER_SAMPLE / 3),
    ):
        assert_close(linear().fit(marked, aux=aux).transform(raw), expected)
    epochs = trials(marked)
    expected = linear().fit_transform(epochs, aux=CLASSES)
    per_time = PER_SAMPLE.reshape(60, 100)
    for aux in ("hand", "events", "annotations", "STI", NAMES, per_time, per_time[:, None]):
        assert_close(linear().fit_transform(epochs, aux=aux), expected)
    singles = [epochs[i] for i in range(60)]
    assert_close(linear().fit_transform(singles, aux=CLASSES), expected)


def test_aux_stays_on_its_samples_across_bad_spans_and_people():
    raws = [task(seed)[0] for seed in range(3)]
    raws[0].set_annotations(mne.Annotations([3.3], [7], ["BAD"]))
    aux = [PER_SAMPLE.astype(float) for _ in raws]
    aux[0][330:1030] = np.nan
    raws[1].crop(12.5)
    aux[1] = aux[1][1250:]
    by_array = linear().fit(raws, aux=aux, subjects=["a", "b", "a"])
    by_name = linear().fit(raws, aux="STI", subjects=["a", "b", "a"])
    assert by_array.n_cells_ == 8
    assert_close(*(model.transform(raws[1], subject="b") for model in (by_array, by_name)))
    assert nica.mcc(by_array.transform(raws[2], subject="a"), task(2)[1]) > 0.99


@pytest.mark.parametrize(
    ("aux", "message"),
    [
        (PER_SAMPLE[1:], r"shape \(5999,\).*6000 times"),
        (np.zeros(6000), "at least two values"),
        (np.where(np.arange(6000) == 1234, np.nan, 1), "missing or infinite at 12.340 s"),
        ("hand", "unknown"),
        ("A", "leave it out of picks"),
        (mne.Annotations([1, 2], 0, ["a", "b"]), "no duration"),
        (np.zeros((6000, 300)), "limit is 256"),
    ],
)
def test_a_wrong_aux_is_named(aux, message):
    with pytest.raises(ValueError, match=message):
        linear().fit(task()[0], aux=aux)


@pytest.mark.parametrize("length", [10, 20, 100])
def test_the_time_since_an_event_keeps_all_its_values(length):
    rng, latency = np.random.default_rng(0), np.tile(np.arange(length), (12_000 // length, 1))
    wave = np.array([np.sin(2 * np.pi * latency / length), np.cos(4 * np.pi * latency / length)])
    true = rng.normal(size=wave.shape) * np.exp(wave)
    epochs = np.array([[1, 0.7], [-0.4, 1]]) @ true.transpose(1, 0, 2)
    model = linear().fit(epochs, aux=latency)
    assert (model.n_cells_, model.identified_) == (length, True)
    assert nica.mcc(np.hstack(model.transform(epochs)).T, true.reshape(2, -1).T) > 0.99


def test_y_is_not_aux():
    epochs = trials(task()[0])
    assert_close(linear().fit_transform(epochs, CLASSES), linear().fit_transform(epochs))


@pytest.mark.parametrize("estimator", [nica.GCL, nica.IVAE])
def test_decode_refuses_labels_that_were_aux(estimator, tmp_path):
    raw, rng = task()[0], np.random.default_rng(1)
    epochs, quick = trials(raw), {"n_permutations": 0, "features": "power"}
    for data, aux in ((epochs, "hand"), (raw, "STI"), (epochs, CLASSES + rng.random(60))):
        linear(estimator).fit(data, aux=aux).save(tmp_path / "m", overwrite=True)
        model = nica.read_nica(tmp_path / "m")
        for part, y in ((epochs, None), (epochs, CLASSES > 1), (epochs[:16], CLASSES[:16] % 2)):
            with pytest.raises(ValueError, match="gives their labels away"):
                nica.decode(model, part, y, **quick)
    for call in (nica.compare, nica.decode_over_time, nica.learning_curve):
        with pytest.raises(ValueError, match="gives their labels away"):
            call(model, epochs)
    with pytest.raises(ValueError, match="gives their labels away"):
        nica.decode(model, trials(raw.copy().filter(1, None)))
    assert nica.decode(model, trials(task(5)[0]), **quick).score > 0.8
    assert nica.decode(model, epochs, rng.integers(2, size=60), **quick).transductive
    assert nica.decode(linear(estimator).fit(epochs), epochs, **quick).score > 0.8


def test_means_that_follow_aux_are_found_among_stronger_noise():
    rng = np.random.default_rng(0)
    aux = rng.random((8000, 3))
    true = np.c_[3 * np.sin(6 * aux[:, 0]), 2 * aux[:, 1]] + rng.normal(size=(8000, 2))
    x = np.c_[true, 5 * rng.normal(size=(8000, 4))] @ rng.normal(size=(6, 6))
    model = linear(n_components=2).fit(x, aux=aux * [1e-12, 1, 1e6])
    assert (model.aux_kind_, model.identified_) == ("continuous", True)
    assert nica.mcc(model.transform(x), true) > 0.95
    assert model.score(x, aux=aux) > 0.3 > 0.02 > model.score(x, aux=rng.random(8000))


@pytest.mark.parametrize("kind", ["discrete", "continuous"])
def test_an_unrelated_aux_finds_nothing(kind):
    sim = simulate_gcl(3, 8, 1000, kind="continuous", random_state=0)
    aux = np.random.default_rng(1).random(8000)
    with pytest.warns(nica.NothingFoundWarning):
        linear().fit(sim.X, aux=aux if kind == "continuous" else (8 * aux).astype(int))


@pytest.mark.parametrize(
    ("kind", "model"),
    [("continuous", nica.GCL(refine=True)), ("discrete", nica.IVAE())],
    ids=["GCL", "IVAE"],
)
def test_a_nonlinear_mixing_is_undone(kind, model):
    sim = simulate_gcl(3, 12, 1000, kind=kind, mixing=mixings.leaky_rotations(2), random_state=1)
    model.set_params(max_steps=1000, random_state=0).fit(sim.X, aux=sim.aux)
    assert model.n_layers_ > 1
    assert nica.mcc(model.transform(sim.X), sim.sources) > 0.97


def test_the_contrastive_form_beats_the_linear_one():
    sim = simulate_gcl(3, 12, 1000, mixing=mixings.leaky_rotations(2), random_state=1)
    models = linear(), nica.GCL(refine=False, n_layers=4, max_steps=1000, random_state=0)
    plain, deep = (np.abs(model.fit_transform(sim.X, aux=sim.aux)) for model in models)
    assert nica.mcc(deep, np.abs(sim.sources)) > 0.1 + nica.mcc(plain, np.abs(sim.sources))


def test_the_plain_vae_does_not_identify():
    sim = simulate_gcl(4, 12, 500, mixing=mixings.leaky_layers(1), random_state=0)
    model = nica.IVAE(prior="unconditional", n_layers=3, max_steps=200, random_state=0)
    assert nica.mcc(model.fit_transform(sim.X, aux=sim.aux), sim.sources) < 0.9
    assert (model.objective_, model.identified_) == ("variational", False)
    assert nica.mcc(linear(nica.IVAE).fit_transform(sim.X, aux=sim.aux), sim.sources) > 0.99


def test_the_noise_on_a_curved_sheet_is_learnt():
    def mix(noise):
        sensors = mixings.through_sensors(mixings.leaky_layers(1), 10, noise, saturate=True)
        return simulate_gcl(2, 12, 1000, mixing=sensors, random_state=0)

    noisy, clean = mix(0.02), mix(0.0)
    model = nica.IVAE(n_components=2, n_layers=6, max_steps=1000, random_state=0)
    model.fit(noisy.X, aux=noisy.aux)
    assert_close(np.median(model.noise_variance_ / (noisy.X - clean.X).var(axis=0)), 1, 0.25)


def test_the_bound_is_below_the_evidence_and_meets_it_at_the_true_posterior():
    """With identity maps, x = s + noise is Gaussian, and so is its posterior."""
    arrays = Autoencoder.start(np.eye(1), 1, 1, np.random.default_rng(0)).arrays()
    arrays["noise"][:] = np.log(0.5)
    x, index = torch.full((1, 8191), 1.3), torch.zeros((1, 8191), dtype=torch.long)
    head = Unconditional.likelihood(None, None, 1, None)
    evidence = -stats.norm.logpdf(1.3, scale=np.sqrt(1.25)) - np.log(2 * np.pi) / 2 + 0.5
    assert Autoencoder(arrays).loss(x, head, index, True).item() > evidence + 0.1
    arrays["encoder_out"][0, :, -1] = 6 * np.array([-0.2 * 1.3 / 0.5, np.log(0.8) / 2])
    assert Autoencoder(arrays).loss(x, head, index, True).item() == pytest.approx(
        evidence, abs=0.02
    )


def test_the_likelihood_with_means_is_a_density():
    head, grid = Marginal(1, 1, has_means=True), torch.linspace(-9, 9, 301).sinh()
    pairs = torch.cartesian_prod(grid, grid)[:, None, None]
    totals = []
    for left in (0.0, -1.0):
        head.left.data.fill_(left)
        head.logs.data[:, 1] = 1.5
        density = (-2 * head(pairs, None)).exp().detach().view(301, 301)
        totals.append(torch.trapezoid(torch.trapezoid(density, grid), grid).item())
    assert totals[1] == pytest.approx(totals[0], rel=0.02)
