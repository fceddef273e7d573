"""Generalised contrastive learning."""

from dataclasses import dataclass
from typing import Literal

from nica_mne.estimators.conditional import ConditionalICA


@dataclass(kw_only=True, repr=False, eq=False)
class GCL(ConditionalICA):
    """Nonlinear ICA from an observed auxiliary variable: ``fit(X, aux=u)``.

    Hyvärinen, Sasaki & Turner (2019), "Nonlinear ICA using auxiliary variables and generalized
    contrastive learning". The shared arguments and attributes are in `BaseICA`, `NonlinearICA`
    and `ConditionalICA`.

    Parameters
    ----------
    refine : "auto" | bool
        False tells true pairs of a sample and its ``aux`` from shuffled ones, as published. True
        fits the same source model by exact likelihood, and "auto" keeps the better.
    """

    refine: bool | Literal["auto"] = "auto"
