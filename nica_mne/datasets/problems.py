"""The benchmark problems, by name."""

from collections.abc import Callable
from functools import partial

from nica_mne.datasets.mixings import leaky_layers, repeated_tanh
from nica_mne.datasets.structured import (
    simulate_causal_pair,
    simulate_clusters,
    simulate_pnl_isa,
    simulate_sparse,
)
from nica_mne.datasets.synthetic import (
    Simulation,
    simulate_gcl,
    simulate_hmm,
    simulate_iia,
    simulate_pcl,
    simulate_snica,
    simulate_tcl,
)
from nica_mne.docstrings import fill_doc

_tcl_20 = partial(simulate_tcl, 20, 256, 512, distribution="laplace", std=(0.0, 1.0))

PROBLEMS: dict[str, Callable[..., Simulation]] = {
    "tcl-5-L4": simulate_tcl,
    "tcl-20-L3": partial(_tcl_20, mixing=leaky_layers(3)),
    "tcl-20-L5": partial(_tcl_20, mixing=leaky_layers(5)),
    "pcl-20-L3": simulate_pcl,
    "hmm-means": partial(simulate_hmm, kind="means", mixing=leaky_layers(4, 0.1, bias=True)),
    "hmm-power": simulate_hmm,
    "ivae": partial(simulate_gcl, 5, 40, 1000, std=(0.5, 3.0), mixing=repeated_tanh(3)),
    "gcl": simulate_gcl,
    "gcl-continuous": partial(simulate_gcl, kind="continuous"),
    "iia": simulate_iia,
    "snica": simulate_snica,
    "pnl-isa": simulate_pnl_isa,
    "sparse": simulate_sparse,
    "causal": simulate_causal_pair,
    "cluster": simulate_clusters,
}


@fill_doc
def make_problem(name: str, random_state: int | None = None) -> Simulation:
    """Simulate one of the named benchmark problems in ``PROBLEMS``.

    Parameters
    ----------
    name : str
        A key of ``PROBLEMS``, such as "tcl-5-L4".
    %(sim_seed)s

    %(sim_returns)s
    """
    if name not in PROBLEMS:
        raise ValueError(f"name must be one of {', '.join(PROBLEMS)}; got {name!r}.")
    return PROBLEMS[name](random_state=random_state)
