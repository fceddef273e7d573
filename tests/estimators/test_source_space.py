"""Source estimates and parcels, with known sources, maps and signs."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import nica_mne as nica
from nica_mne.core.signs import Couplings, match_signs
from tests.helpers import SFREQ, make_epochs, make_raw, sources

N_SOURCES, N_PARCELS = 6, 16
NAMES = [f"parcel {i}-lh" for i in range(N_PARCELS)]
LABELS = [mne.Label([2 * i, 2 * i + 1], hemi="lh", name=name) for i, name in enumerate(NAMES)]


def group(n_people=4, n_channels=N_PARCELS, orthogonal=False, n_times=4000):
    """Give everyone's sources, their channels (time last) with true signs, and random signs."""
    rng = np.random.default_rng(0)
    n_sources = n_channels if orthogonal else N_SOURCES
    shared = rng.normal(size=(n_channels, n_sources))
    truth = [sources(n_sources, n_times, seed) for seed in range(n_people)]
    truth, data = [s / s.std(axis=0) for s in truth], []
    for s in truth:
        x = (shared + 0.1 * rng.normal(size=shared.shape)) @ s.T
        x += 0.1 * rng.normal(size=x.shape)
        if orthogonal:
            left, _, right = np.linalg.svd(x, full_matrices=False)
            x = left @ right
        data.append(1e-9 * x)
    return truth, data, rng.choice([-1, 1], (n_people, n_channels, 1)), shared


def tcl(**params):
    return nica.TCL(**{"n_components": N_SOURCES, "n_layers": 1, "random_state": 0, **params})


def shared_mcc(model, truth, recordings):
    """The mean correlation when all people must have each source in the same component."""
    n = truth[0].shape[1]
    found = [model.transform(x, subject=i) for i, x in enumerate(recordings)]
    match = np.abs([np.corrcoef(s.T, y.T)[:n, n:] for s, y in zip(truth, found, strict=True)])
    return match.mean(axis=0)[linear_sum_assignment(-match.mean(axis=0))].mean()


@pytest.mark.parametrize("orthogonal", [False, True])
def test_random_signs_cost_a_group_nothing(orthogonal, tmp_path):
    truth, data, signs, _ = group(5, orthogonal=orthogonal)
    scores = {}
    for name, flips, align in [
        ("true", 1, False),
        ("aligned", signs, "auto"),
        ("not", signs, False),
    ]:
        raws = [nica.source_recording(x, LABELS, sfreq=SFREQ) for x in flips * np.array(data)]
        raws[1].info["bads"] = NAMES[:1]
        model = tcl(n_components=truth[0].shape[1], align_signs=align)
        model.fit(raws[:4], subjects=range(4)).save(tmp_path / f"{name}.safetensors")
        model = nica.read_nica(tmp_path / f"{name}.safetensors").add_subject(raws[4], 4)
        scores[name] = shared_mcc(model, truth, raws)
    assert scores["aligned"] > scores["true"] - 0.02 > 0.8
    assert scores["not"] < scores["true"] - 0.15


def test_whose_signs_are_aligned():
    _, data, signs, _ = group(2)
    data = signs * np.array(data)
    true = (signs[0] * signs[1])[:, 0]

    def found(types, **params):
        info = types and mne.create_info(NAMES, SFREQ, types)
        X = [mne.io.RawArray(x, info) if types else x.T for x in data]
        model = nica.LinearICA(method="pca", **params).fit(X, subjects=[0, 1])
        return model.unmixing_.people[1].sensors.signs

    assert found(None) is None
    assert found("eeg") is None
    for own in found("misc", picks="misc"), found(None, align_signs=True):
        assert abs(own @ true) == N_PARCELS
    data[1, :4] *= true[:4, None]
    mixed = found(["eeg"] * 4 + ["misc"] * 12, picks="all")
    assert mixed.tolist() == [1] * 4 + true[4:].tolist()


def test_runs_of_one_person_must_share_their_signs():
    _, data, signs, _ = group(2)
    model = nica.LinearICA(method="pca")
    runs = [nica.source_recording(x, LABELS, sfreq=SFREQ) for x in data]
    assert model.fit(runs).couplings_ is None
    runs[1] = nica.source_recording(signs[1] * data[1], LABELS, sfreq=SFREQ)
    with pytest.raises(ValueError, match="other signs in a person's run 2"):
        model.fit(runs)


def test_skewness_tells_whether_all_signs_are_flipped():
    rng = np.random.default_rng(0)
    mixing, truth = rng.normal(size=(8, 3)), rng.exponential(size=(2, 3000, 3))
    X = [
        sign * s @ mixing.T + 0.1 * rng.normal(size=(3000, 8))
        for s, sign in zip(truth, (1, -1), strict=True)
    ]
    model = nica.LinearICA(3, align_signs=True, random_state=0).fit(X, subjects=[0, 1])
    pooled = np.vstack([model.transform(x, subject=i) for i, x in enumerate(X)])
    assert nica.mcc(np.vstack(truth), pooled) > 0.97


@given(st.integers(2, 30), st.integers(0, 99))
def test_signs_are_found_along_a_chain_of_unequal_couplings(n, seed):
    rng = np.random.default_rng(seed)
    chain = np.diag(rng.choice([-1, 1], n - 1) * 10 ** rng.uniform(-2, 0, n - 1), 1)
    own, signs = Couplings(chain[None], np.zeros((20, n))), rng.choice([-1, 1], n)
    assert abs(match_signs(own.flipped(signs), own, np.ones(n, bool)) @ signs) == n


def estimate(kind, data):
    half = np.arange(len(data) // 2)
    vertices = [3 * half, 2 * half] if kind is mne.SourceEstimate else [np.arange(len(data))]
    return kind(data, vertices, -0.2, 1 / SFREQ, "someone")


@pytest.mark.parametrize(
    ("kind", "n_vertices"),
    [(mne.SourceEstimate, 40), (mne.VolSourceEstimate, 40), (mne.SourceEstimate, 100)],
)
def test_source_estimates_in_and_maps_out(kind, n_vertices, tmp_path, monkeypatch):
    for module in nica.adapters.estimates, nica.components.source_maps:
        monkeypatch.setattr(module, "MOST_VERTICES", 60)
    truth, data, signs, shared = group(3, n_vertices)
    estimates = [estimate(kind, x) for x in signs * np.array(data)]
    model = tcl().fit(estimates[:2], subjects=[0, 1]).add_subject(estimates[2], 2)
    assert shared_mcc(model, truth, estimates) > 0.95
    assert model.get_sources(estimates[0], subject=0).info["sfreq"] == SFREQ
    assert model.get_source_maps().subject == "someone"
    model.save(tmp_path / "model.safetensors")
    assert b"someone" not in (tmp_path / "model.safetensors").read_bytes()
    read = nica.read_nica(tmp_path / "model.safetensors")
    for maps, flips in [
        (read.get_source_maps(), signs[0]),
        (read.get_source_maps(subject=2), signs[2]),
        (read.get_source_maps(estimates[1], subject=1), signs[1]),
    ]:
        assert type(maps) is kind
        np.testing.assert_equal(maps.vertices, estimates[0].vertices)
        assert nica.mcc(flips * shared, maps.data) > 0.95


def test_a_source_estimate_is_cleaned_in_place():
    (truth,), (data,), _, shared = group(1)
    noisy = estimate(mne.SourceEstimate, data.copy())
    model = tcl().fit(noisy)
    worst = np.abs(model.transform(noisy).T @ truth[:, 0]).argmax()
    assert model.apply(noisy, exclude=[worst]) is noisy
    assert (
        np.abs((noisy.data - data.mean()) @ truth[:, 0]).max()
        < 0.1 * np.abs(data @ truth[:, 0]).max()
    )
    assert nica.mcc(shared, model.get_source_maps().data) > 0.95


def test_estimates_that_cannot_be_used():
    data, model = group(1)[1][0], tcl()
    kinds = mne.SourceEstimate, mne.VolSourceEstimate
    with pytest.raises(ValueError, match="Morph all"):
        model.fit([estimate(kind, data) for kind in kinds], subjects=[0, 1])
    with pytest.raises(TypeError, match="three values"):
        model.fit(estimate(mne.VolVectorSourceEstimate, np.stack([data] * 3, axis=1)))
    with pytest.raises(ValueError, match="few of the 2016 vertices"):
        model.fit(estimate(mne.VolSourceEstimate, np.pad(data[:, :200], [(0, 2000), (0, 0)])))
    with pytest.raises(ValueError, match="each of the 16 labels"):
        nica.source_recording(data.T, LABELS, sfreq=SFREQ)


def test_parcels_keep_the_time_base_of_their_sensors_and_give_maps_on_their_labels():
    raw = make_raw(n_times=4000, first_samp=50).set_annotations(mne.Annotations(10, 5, "BAD"))
    parcels = nica.source_recording(group(1)[1][0], LABELS, like=raw)
    model = tcl().fit(parcels)
    assert model.n_samples_ == 3500
    maps = model.get_source_maps(LABELS[::-1])
    np.testing.assert_allclose(maps.data, model.get_components().repeat(2, axis=0))
    epochs = make_epochs(raw)
    cut = make_epochs(parcels).get_data()
    trials = nica.source_recording((x for x in cut), LABELS, like=epochs)
    np.testing.assert_array_equal(trials.events, epochs.events)
    np.testing.assert_array_equal(trials.get_data(), cut)
    assert nica.decode(model, trials).transductive


def test_a_dipole_fitted_to_an_evoked_map_lies_at_its_source():
    study = nica.datasets.simulate_meg_study(rest_duration=40, n_trials=1, random_state=0)
    model = nica.TCL(16, n_layers=1, random_state=0).fit(study.rest)
    theta = study.rest_sources[:, study.source_names.index("frontal theta")]
    k = np.abs(model.transform(study.rest).T @ theta).argmax()
    maps = model.get_evoked_maps().crop(k, k)
    sphere = mne.make_sphere_model((0, 0, 0.04), None)
    dipole, _ = mne.fit_dipole(maps, mne.make_ad_hoc_cov(maps.info), sphere)
    assert np.linalg.norm(dipole.pos[0] - [0.005, 0.045, 0.08]) < 0.015


@pytest.mark.parametrize("embedding", [nica.Delays(0.04), nica.BandPower(1.0)])
def test_a_groups_maps_do_not_depend_on_the_others_signs(embedding):
    _, data, signs, _ = group(3, 8)
    signs[0], maps = 1, []
    for flips in (1, signs):
        # Squares are skewed, which settles whether all of a person's signs are flipped.
        skewed = flips * (np.array(data) + 2e8 * np.array(data) ** 2)
        raws = [nica.source_recording(x, NAMES[:8], sfreq=SFREQ) for x in skewed]
        model = nica.PCL(2, embedding=embedding, n_layers=1, random_state=0)
        maps.append(
            np.hstack([model.fit(raws, subjects=range(3)).patterns_, model.get_components()])
        )
    np.testing.assert_allclose(*maps, atol=0.1 * np.abs(maps[0]).max())


def test_the_baselines_of_a_comparison_take_the_fits_channels_and_align_signs():
    _, data, signs, _ = group(3)
    rng, trials = np.random.default_rng(1), []
    for x, flips in zip(data, signs, strict=True):
        raw = nica.source_recording(x + 2e8 * x**2, NAMES, sfreq=SFREQ)
        epochs = make_epochs(raw)
        wave = (
            (epochs.events[:, 2:, None] == 1)
            * np.hanning(100)
            * np.linspace(1, 2, N_PARCELS)[:, None]
        )
        values = flips * (epochs.get_data() + 2e-9 * wave + 1e-10 * rng.normal(size=wave.shape))
        trials.append(mne.EpochsArray(values, mne.create_info(NAMES, SFREQ, "misc"), epochs.events))
    model = nica.LinearICA(method="pca").fit(trials, subjects=range(3), picks="misc")
    result = nica.compare(
        model,
        trials,
        subjects=range(3),
        baselines=["sensors"],
        features="waveform",
        n_permutations=0,
    )
    assert result["sensors"].score > 0.9
