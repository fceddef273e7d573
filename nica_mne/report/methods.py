"""A methods paragraph that says what ran, with its references."""

from importlib.metadata import version
from typing import Any

from nica_mne import __version__
from nica_mne.decoding.results import Comparison
from nica_mne.report.data import duration
from nica_mne.report.decoding import decoding_methods
from nica_mne.report.page import series

# What a method is called, who published it, and where.
_METHODS = {
    "TCL": (
        "time-contrastive learning",
        "Hyvärinen & Morioka 2016",
        "Unsupervised feature extraction by time-contrastive learning and nonlinear ICA. NeurIPS",
    ),
    "PCL": (
        "permutation-contrastive learning",
        "Hyvärinen & Morioka 2017",
        "Nonlinear ICA of temporally dependent stationary sources. AISTATS",
    ),
    "HMMNICA": (
        "hidden Markov nonlinear ICA",
        "Hälvä & Hyvärinen 2020",
        "Hidden Markov nonlinear ICA: unsupervised learning from nonstationary time series. UAI",
    ),
    "GCL": (
        "generalised contrastive learning",
        "Hyvärinen, Sasaki & Turner 2019",
        "Nonlinear ICA using auxiliary variables and generalized contrastive learning. AISTATS",
    ),
    "IVAE": (
        "the identifiable variational autoencoder",
        "Khemakhem et al. 2020",
        "Variational autoencoders and nonlinear ICA: a unifying framework. AISTATS",
    ),
    "IIA": (
        "independent innovation analysis",
        "Morioka et al. 2021",
        "Independent innovation analysis for nonlinear vector autoregressive process. AISTATS",
    ),
    "DeltaSNICA": (
        "structured nonlinear ICA with switching linear dynamics",
        "Hälvä et al. 2021",
        "Disentangling identifiable features from noisy data with structured nonlinear ICA. "
        "NeurIPS",
    ),
    "SparseNICA": (
        "nonlinear ICA with a sparse mixing",
        "Zheng, Ng & Zhang 2022",
        "On the identifiability of nonlinear ICA: sparsity and beyond. NeurIPS",
    ),
    "PNLISA": (
        "post-nonlinear independent subspace analysis",
        "Szabó et al. 2007",
        "Post nonlinear independent subspace analysis. ICANN",
    ),
    "picard": (
        "linear ICA by Picard",
        "Ablin, Cardoso & Gramfort 2018",
        "Faster ICA under orthogonal constraint. ICASSP",
    ),
    "fastica": (
        "linear ICA by FastICA",
        "Hyvärinen 1999",
        "Fast and robust fixed-point algorithms for independent component analysis. IEEE "
        "Transactions on Neural Networks",
    ),
    "infomax": (
        "linear ICA by extended infomax",
        "Lee, Girolami & Sejnowski 1999",
        "Independent component analysis using an extended infomax algorithm for mixed "
        "subgaussian and supergaussian sources. Neural Computation",
    ),
    "sobi": (
        "second-order blind identification",
        "Belouchrani et al. 1997",
        "A blind source separation technique using second-order statistics. IEEE Transactions "
        "on Signal Processing",
    ),
    "nonstationary": ("linear ICA by joint diagonalisation of segments' covariances", "", ""),
    "pca": ("principal component analysis", "", ""),
}
_MNE = (
    "Gramfort et al. 2013",
    "MEG and EEG data analysis with MNE-Python. Frontiers in Neuroscience",
)
_OBJECTIVES = {
    "likelihood": "by maximum likelihood",
    "contrastive": "by the contrastive loss",
    "variational": "by variational inference",
    "denoising": "to give the sources' expected values under a model of the noise",
}


def methods(model: Any, comparison: Comparison | None) -> tuple[str, list[str]]:
    """Give the paragraph and its references."""
    name = type(model).__name__
    method, authors, paper = _METHODS.get(
        model.method if name == "LinearICA" else name, (name, "", "")
    )
    cited = f" ({authors})" * bool(authors)
    if getattr(model, "prior", None) == "unconditional":
        method = f"a plain variational autoencoder, the unidentifiable control of {method}"
    # The linear form shares a published method's assumption, but is not that method.
    if getattr(model, "n_layers_", None) == 1:
        method = f"the linear form of {method}"
    sentences = [
        _data(model),
        f"Then {model.n_components_} components were estimated with {method}{cited}"
        f"{_details(model)}.",
        *_search(model),
    ]
    if model.exclude:
        sentences.append(f"Components marked for removal: {series(sorted(model.exclude))}.")
    if comparison is not None:
        sentences.append(decoding_methods(comparison))
    sentences.append(
        f"This report was made with nica_mne {__version__} and MNE-Python {version('mne')} "
        f"({_MNE[0]})."
    )
    return " ".join(sentences), [f"{a}. {b}." for a, b in ((authors, paper), _MNE) if a]


def _data(model: Any) -> str:
    text = f"The model was fitted on {duration(model)} of {len(model.ch_names_)} channels"
    if (conditions := model.unmixing_.people[0].sensors.conditions) is not None:
        band = f"{conditions.highpass:g}-{conditions.lowpass:g} Hz"
        text += f" ({band}, sampled at {conditions.sfreq:g} Hz)"
    if model.subjects_ is not None and len(model.subjects_) > 1:
        return (
            f"{text} of rank {model.rank_}. Each of its {len(model.subjects_)} people was whitened "
            "symmetrically by their own covariance, and all share one demixer."
        )
    return f"{text}, whitened at their rank of {model.rank_}."


def _details(model: Any) -> str:
    unit = "s" if model.sfreq_ else "samples"
    details = []
    if (embedding := getattr(model, "embedding_", None)) is not None:
        details.append(embedding.describe(unit))
    if length := getattr(model, "segment_length_", None):
        details.append(f"segments of {length:.3g} {unit}")
    if (lags := getattr(model, "lags_", None)) is not None:
        details.append(f"lags of {series([f'{lag:.3g}' for lag in lags])} {unit}")
    if hasattr(model, "transmat_"):
        each = " for each source" * (model.transmat_.ndim == 3)
        details.append(f"{model.transmat_.shape[-1]} states{each}")
    if subspaces := getattr(model, "subspaces_", None):
        details.append(f"subspaces of {series([len(own) for own in subspaces])} components")
    if (aux := getattr(model, "aux_kind_", "time")) != "time":
        details.append(f"a {aux} auxiliary variable")
    return f", using {series(details)}" if details else ""


def _search(model: Any) -> list[str]:
    sentences = []
    candidates = getattr(model, "candidates_", [])
    for tried in (tried for tried in candidates if tried["n_layers"] > 1):
        how = _OBJECTIVES.get(tried["objective"], f"by the {tried['objective']} objective")
        fate = "kept" if tried["kept"] else "not kept"
        sentences.append(
            f"A network of {tried['n_layers']} layers was trained {how} for {tried['steps']} "
            f"steps and {fate} (held-out score {tried['score']:.3f})."
        )
    if candidates and not sentences:
        sentences.append("No network was trained.")
    if (null := getattr(model, "null_score_", None)) is not None:
        sentences.append(
            f"The model kept scored {model.score_:.3f} nats a sample on held-out data, "
            f"against {null:.3f} on surrogate data."
        )
    if not getattr(model, "identified_", True):
        sentences.append("The components are not identified.")
    if model.interrupted_:
        sentences.append("The fit was interrupted, and the best model up to then was kept.")
    return sentences
