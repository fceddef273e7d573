"""The keyword arguments that all decoding functions share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nica_mne.core.arguments import check_count, check_option, check_positive
from nica_mne.decoding.features import KINDS
from nica_mne.decoding.scoring import check_scoring, is_regression
from nica_mne.decoding.trials import HeldOut, Trials, gather


@dataclass(frozen=True, kw_only=True)
class Options:
    """As `decode` describes them under Other Parameters."""

    scoring: str | None = None
    test: Any = None
    test_y: Any = None
    test_subjects: Any = None
    features: str | Sequence[str] = "auto"
    bands: Sequence[tuple[float, float]] | None = None
    weighting: bool = True
    C: float | Literal["auto"] = "auto"
    n_folds: int | None = None
    n_permutations: int | Literal["auto"] = "auto"
    random_state: Any = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        check_scoring(self.scoring)
        if isinstance(self.features, list | tuple) and self.features:
            for kind in self.features:
                check_option("Each of features", kind, KINDS)
        else:
            check_option("features", self.features, ("auto", *KINDS))
        check_option("weighting", self.weighting, (True, False))
        check_count("n_folds", self.n_folds, 2, None)
        check_count("n_permutations", self.n_permutations, 0, "auto")
        if self.C != "auto":
            check_positive("C", self.C)
        if self.bands is not None and np.shape(self.bands)[1:] != (2,):
            raise ValueError(f"bands must be a list of (low, high) pairs, got {self.bands!r}.")

    def trials(self, epochs: Any, y: Any, groups: Any, subjects: Any) -> Trials:
        """Put the trials together, with any test set."""
        test = HeldOut(self.test, self.test_y, self.test_subjects)
        return gather(epochs, y, groups, subjects, is_regression(self.scoring or ""), test)
