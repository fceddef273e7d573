"""Why a result needs the filter and rate of the fit, and how to get one that does not."""

from typing import Any


def why_only_as_fitted(unmixing: Any, same_band: bool) -> str | None:
    """Word the reason for an `Unmixing`; None if its sources suit any filter and rate."""
    if unmixing.embedding is not None:
        return (
            "The model's embedding depends on the filter. Fit without embedding for sources that "
            "do not."
        )
    if same_band:
        return (
            "States and scores depend on the filter. Only the sources and the cleaning of a linear "
            "model do not."
        )
    if unmixing.network is None:
        return None
    if unmixing.network.uses_time:
        return (
            f"The sources of {unmixing.method} depend on neighbouring samples. For a model of the "
            "present sample, which suits any filter and rate, fit TCL or PCL with n_layers=1."
        )
    return (
        f"This {unmixing.method} kept a network, whose sources depend on the filter. For the "
        "linear model, which suits any filter and rate, fit with n_layers=1."
    )
