"""Old model files, brought up to date. No other module knows of old formats.

A step changes a file's document in place: plain dicts and lists, with its arrays filled in.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from nica_mne.core.network_summary import power_maps
from nica_mne.core.networks.demixers import NETWORKS
from nica_mne.unmixing.person import regression

Document = dict[str, Any]
_SHRUNK = (
    "Components of this model were moved towards single sensors, and are not sources. They are "
    "as they were saved. Fit again before you clean data with them or interpret them."
)


def _to_version_2(body: Document) -> None:
    state = body["state"]
    state.update(preparation_=None, interrupted_=False, _exclude=[], labels_={})
    linear = state["_network"] is None
    for person in state["_people"]:
        filters, patterns = person["filters"], person["patterns"]
        person["mixing"] = regression(filters, patterns)
        person["variances"] = np.diag(filters @ patterns) if linear else np.ones(patterns.shape[1])
        person["positions"] = np.full((len(patterns), 2), np.nan)
        person["portrait"] = None


def _to_version_3(body: Document) -> None:
    state, params = body["state"], body["params"]
    if "_people" not in state:  # A checkpoint, which is of no use to another release.
        state["fingerprint"] = ""
        return
    if (network := state.pop("_network")) is not None:
        network = {name.replace("bends", "activations"): x for name, x in network.items()}
        for name in [name for name in network if name.endswith("activations")]:
            # The least width of a kink was 0.003, and is now 0.00001.
            network[name] = logs = network[name].astype(float)
            logs[:, :, 4] = 2 * np.logaddexp(logs[:, :, 4] / 2, np.log(0.003**2 - 1e-5**2))
    if body["estimator"] == "TCL":
        del params["shrinkage"]
    if body["estimator"] in ("TCL", "GCL", "IVAE"):
        params["bands"] = state["bands_"] = None
    if body["estimator"] in ("TCL", "PCL", "HMMNICA"):
        params["embedding"] = state["embedding_"] = None
    if "refine" in params:
        params["width"] = None
    if body["estimator"] == "HMMNICA":
        params["n_starts"], state["agreement_"] = 1, None
    if shrunk := bool(state.pop("n_shrunk_", 0)):
        state["notes_"].append(_SHRUNK)
        warnings.warn(_SHRUNK, stacklevel=4)
    state.setdefault("notes_", [])
    state.update(n_iter_=1, selection_={"$type": "Selection"}, couplings_=None, source_space_=None)
    people, marks = state.pop("_people"), state.pop("_marks", [])
    unmixing = state["_unmixing"] = {
        "$type": "Unmixing",
        "method": body["estimator"],
        "channels": state.pop("_channels"),
        "sfreq": state.pop("sfreq_"),
        "subjects": state.pop("subjects_"),
        "people": people,
        "shared": state.pop("_shared"),
        "network": network,
        "closing": state.pop("_closing", np.empty(0)),
        "offset": state.pop("_offset", np.empty(0)),
        "any_band": network is None or (body["estimator"] == "IIA" and params["n_layers"] == 1),
        "correlated": shrunk,
    }
    del state["n_components_"]
    for i, person in enumerate(people):
        own_marks = marks[i] if i < len(marks) else None
        person["seen"] = _seen_from_landmarks(person, own_marks, state["rank_"])
        if (summary := person.pop("portrait")) is None and network is not None:
            summary = _summary_from_weights(unmixing, person)
        person["summary"] = summary and {**summary, "$type": "NetworkSummary", "covariance": None}


def _seen_from_landmarks(person: Document, marks: np.ndarray | None, rank: int) -> Document:
    """Keep the exact snippets of the first two inputs: no fingerprint can be made from them."""
    snippets = person.pop("landmarks")
    return {
        "$type": "SeenExactly",
        "filters": person["filters"][:2],
        "snippets": snippets,
        "marks": np.empty((len(snippets), 0), "u1") if marks is None else marks,
        "rank": min(rank, len(person["patterns"])),
    }


def _summary_from_weights(unmixing: Document, person: Document) -> Document:
    """Work out, for a network of format 1, what later fits measure on their data.

    Its inputs are white, so their covariances with the sources give the linearity and a linear
    decoder. The power maps are measured on white noise.
    """
    arrays = dict(unmixing["network"])
    network = NETWORKS[arrays.pop("$type")](arrays)
    filters, scale = person["filters"], person["sensors"]["scale"]
    across = filters @ person["patterns"]
    # The patterns tell the way back only for the inputs that the sources follow linearly.
    unknown = np.eye(len(filters)) - filters @ person["mixing"]
    person["mixing"] = person["mixing"] + scale[:, None] * np.linalg.pinv(filters * scale) @ unknown
    noise = np.random.default_rng(0).normal(size=(8192, len(filters)))
    outputs = network.demix(noise)[0]
    linearity, held_out = (across**2).sum(axis=0).clip(0, 1), np.arange(len(noise)) % 5 == 0
    sources, decoder = outputs @ unmixing["closing"].T, None
    if network.mix(outputs[:1].astype(float)) is None:
        weights = np.pad(across.T, [(0, 1), (0, 0)])
        decoder = {"$type": "Decoder", "units": np.empty((len(weights), 0)), "weights": weights}
    return {
        "linearity": linearity,
        "amplitudes": power_maps(noise, sources, held_out, linearity, person["mixing"]),
        "decoder": decoder,
        "error": 0.0 if decoder is None else float(1 - linearity.sum() / len(filters)),
    }


MIGRATIONS: dict[int, Callable[[Document], None]] = {1: _to_version_2, 2: _to_version_3}
"""For each old version, what turns its document into that of the next."""
