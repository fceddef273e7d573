"""What the estimators with a network share: their arguments, the search, and its account."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import mne
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nica_mne.core.arguments import (
    check_count,
    check_durations,
    check_option,
    check_positive,
    find_device,
)
from nica_mne.core.models.base import SourceModel
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.training.candidates import Settings
from nica_mne.core.training.recipes import Objective
from nica_mne.core.training.search import Outcome, search
from nica_mne.docstrings import fill_doc
from nica_mne.embeddings.base import check_embedding
from nica_mne.estimators.base import BaseICA
from nica_mne.unmixing.training_data import TrainingData

MOST_LAYERS, MOST_RESTARTS, MOST_WIDTH = 128, 256, 1024
Search = Callable[[Any, int, Settings, np.random.Generator], Outcome]


class NothingFoundWarning(UserWarning):
    """The data show none of the structure from which a method identifies sources."""


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class NonlinearICA(BaseICA):
    """The base of the estimators that can learn a network.

    Parameters
    ----------
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    %(base_attributes)s
    %(network_attributes)s
    """

    n_layers: int | Literal["auto"] = "auto"
    n_restarts: int = 1
    max_steps: int | None = None
    device: Any = "auto"

    _objectives: ClassVar[dict[Any, tuple[Objective, ...]]] = {
        "auto": ("likelihood", "contrastive", "denoising"),
        True: ("likelihood",),
        False: ("contrastive",),
    }

    def check_params(self) -> None:
        super().check_params()
        self._settings()
        if (length := getattr(self, "segment_length", None)) is not None:
            check_positive("segment_length", length)
        check_durations("lags", getattr(self, "lags", None))
        check_embedding(getattr(self, "embedding", None))

    def always_linear(self) -> bool:
        return self.n_layers == 1 and getattr(self, "embedding", None) is None

    def _search(
        self, data: TrainingData, model: SourceModel, n_components: int, search: Search = search
    ) -> Demixer:
        """Fit the linear form of a source model and any networks; give the demixer that wins."""
        if self.n_layers not in ("auto", 1) and (obstacle := model.obstacle(n_components)):
            raise ValueError(
                f"n_layers={self.n_layers}, but {obstacle}. Lower n_components, or use n_layers=1."
            )
        settings = self._settings()
        if data.checkpoint is not None:
            params = {**self.get_params(), "random_state": None, "n_jobs": None, "verbose": None}
            own = model.stretches
            journal = data.checkpoint.journal([type(self), params], own.data, own.bounds)
            settings = replace(settings, journal=journal)
        outcome = search(model, n_components, settings, data.rng)
        kept = outcome.kept
        self.n_layers_, self.objective_ = kept.n_layers, kept.objective
        self.score_, self.null_score_ = kept.score, outcome.null_score
        self.identified_, self.interrupted_ = outcome.identified, outcome.interrupted
        self.candidates_: list[dict[str, Any]] = [
            {
                "objective": tried.objective,
                "n_layers": tried.n_layers,
                "steps": tried.history[-1][0] if tried.history else 0,
                "score": tried.score,
                "kept": tried is kept,
                "history": [list(point) for point in tried.history],
            }
            for tried in outcome.tried
        ]
        if model.left_out:
            self.notes_.append(f"The held-out scores are those of {model.left_out}.")
        if outcome.note:
            self.notes_.append(f"No network was tried: {outcome.note}.")
        self._judge(model, outcome)
        if kept.trouble:
            self._warn(kept.trouble, ConvergenceWarning)
        if outcome.interrupted:
            self._warn(
                "Training was interrupted; this is the best model so far.", ConvergenceWarning
            )
        return kept.demixer

    def _settings(self) -> Settings:
        refine = getattr(self, "refine", True)
        check_option("refine", refine, list(self._objectives))
        n_layers = check_count("n_layers", self.n_layers, 1, "auto")
        n_restarts = check_count("n_restarts", self.n_restarts, 1) or 1
        width = check_count("width", getattr(self, "width", None), 1, None)
        if (n_layers or 1) > MOST_LAYERS or n_restarts > MOST_RESTARTS or (width or 1) > MOST_WIDTH:
            raise ValueError(
                f"The limits are n_layers={MOST_LAYERS}, n_restarts={MOST_RESTARTS} and "
                f"width={MOST_WIDTH}."
            )
        if width and "contrastive" not in self._objectives[refine]:
            raise ValueError(
                f"width is that of the contrastive network, which refine={refine!r} does not "
                "train. Use refine=False, or leave width out."
            )
        return Settings(
            objectives=self._objectives[refine],
            n_layers=n_layers,
            n_restarts=n_restarts,
            max_steps=check_count("max_steps", self.max_steps, 1, None),
            device=find_device(self.device),
            n_jobs=self.n_jobs,
            show_progress=mne.utils.logger.isEnabledFor(logging.INFO),
            width=width,
        )

    def _judge(self, model: SourceModel, outcome: Outcome) -> None:
        """Say whether the fit found anything."""
        against = f"{outcome.kept.score:.3f}, against {outcome.null_score:.3f} on {model.null}"
        if outcome.identified:
            self.notes_.append(f"It found {model.structure}: the held-out score is {against}.")
        else:
            self._warn(
                f"{type(self).__name__} found nothing to identify: there is no sign of "
                f"{model.structure} (held-out score {against}). Its components are arbitrary. "
                "Try more data, another frequency band or another method.",
                NothingFoundWarning,
            )

    def _warn(self, message: str, category: type[Warning]) -> None:
        self.notes_.append(message)
        warnings.warn(message, category, stacklevel=7)
