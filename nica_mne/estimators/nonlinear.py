"""What the estimators with a network share: their arguments, the search, and its account."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import mne
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from nica_mne.core.models.base import SourceModel
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import Stretches
from nica_mne.core.training.candidates import Settings
from nica_mne.core.training.recipes import Objective
from nica_mne.core.training.search import Outcome, search
from nica_mne.estimators.arguments import check_count, check_option, find_device
from nica_mne.estimators.base import BaseICA

MOST_LAYERS, MOST_RESTARTS = 128, 256


class NothingFoundWarning(UserWarning):
    """The data show none of the structure from which a method identifies sources."""


@dataclass(kw_only=True, repr=False, eq=False)
class NonlinearICA(BaseICA):
    """The base of the estimators that can learn a network. See also `BaseICA`.

    Parameters
    ----------
    n_layers : int | "auto"
        "auto" fits the linear form first, and keeps a network only if its held-out score is
        clearly better. A number is obeyed, and 1 is linear.
    n_restarts : int
        Networks trained side by side from different starts; the best on held-out data is kept.
    max_steps : int | None
        The most gradient steps for one network. None follows from the number of components.
    device : str
        "cpu", "cuda", "cuda:N", or "auto" for a GPU where there is one.

    Attributes
    ----------
    n_layers_ : int
    objective_ : "likelihood" | "contrastive"
    score_, null_score_ : float
        The held-out score of the model kept, and that of surrogate data.
    identified_ : bool
        Whether the first is clearly above the second.
    candidates_ : list of dict
        All that was fitted: objective, n_layers, steps, score, kept, and the history of its
        held-out loss.
    notes_ : list of str
        What `summary` adds about this fit.
    """

    n_layers: int | Literal["auto"] = "auto"
    n_restarts: int = 1
    max_steps: int | None = None
    device: Any = "auto"

    _objectives: ClassVar[dict[Any, tuple[Objective, ...]]] = {
        "auto": ("likelihood", "contrastive"),
        True: ("likelihood",),
        False: ("contrastive",),
    }

    _journal = None

    def summary(self) -> str:
        """Say what was fitted, what was kept, and whether it found anything."""
        check_is_fitted(self)
        lines = [
            f"{type(self).__name__}: {self.n_components_} components from {len(self.ch_names_)} "
            f"channels of rank {self.rank_}, on {self.n_samples_} samples."
        ]
        for tried in self.candidates_:
            form = f"{tried['n_layers']} layers, {tried['steps']} steps"
            lines.append(
                f"  {'kept ' if tried['kept'] else 'tried'} {tried['objective']}, "
                f"{'linear' if tried['n_layers'] == 1 else form}: "
                f"held-out score {tried['score']:.3f}"
            )
        return "\n".join([*lines, *self.notes_])

    def _plan(self, stretches: Stretches, most: int) -> tuple[SourceModel, int]:
        """Settle the method's defaults from the data; give its model and number of components."""
        raise NotImplementedError

    def _search(self, model: Any, n_components: int, rng: np.random.Generator) -> Outcome:
        """Fit the candidates, and choose one."""
        return search(model, n_components, self._settings(), rng)

    def _adjust(self, model: Any, demixer: Demixer) -> Demixer:
        """Make any last change to the demixer that was kept."""
        return demixer

    def _describe(self, model: Any, sources: np.ndarray, rng: np.random.Generator) -> None:
        """Set the method's own fitted attributes, from the final sources."""

    def check_params(self) -> None:
        super().check_params()
        self._settings()

    def _settings(self) -> Settings:
        refine = getattr(self, "refine", True)
        check_option("refine", refine, list(self._objectives))
        n_layers = check_count("n_layers", self.n_layers, 1, "auto")
        n_restarts = check_count("n_restarts", self.n_restarts, 1) or 1
        if (n_layers or 1) > MOST_LAYERS or n_restarts > MOST_RESTARTS:
            raise ValueError(f"The limits are n_layers={MOST_LAYERS}, n_restarts={MOST_RESTARTS}.")
        return Settings(
            objectives=self._objectives[refine],
            n_layers=n_layers,
            n_restarts=n_restarts,
            max_steps=check_count("max_steps", self.max_steps, 1, None),
            device=find_device(self.device),
            n_jobs=self.n_jobs,
            show_progress=mne.utils.logger.isEnabledFor(logging.INFO),
            journal=self._journal,
        )

    def always_linear(self) -> bool:
        return self.n_layers == 1

    def _demix(self, stretches: Stretches, most: int, rng: np.random.Generator) -> Demixer:
        self.notes_: list[str] = []
        model, n_components = self._plan(stretches, most)
        if self.n_layers not in ("auto", 1) and (obstacle := model.obstacle(n_components)):
            raise ValueError(
                f"n_layers={self.n_layers}, but {obstacle}. Lower n_components, or use n_layers=1."
            )
        if self._checkpoint is not None:
            params = {**self.get_params(), "random_state": None, "n_jobs": None, "verbose": None}
            own = model.stretches
            self._journal = self._checkpoint.journal([type(self), params], own.data, own.bounds)
        outcome = self._search(model, n_components, rng)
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
        if outcome.note:
            self.notes_.append(f"No network was tried: {outcome.note}.")
        self._judge(model, outcome)
        if kept.trouble:
            self._warn(kept.trouble, ConvergenceWarning)
        if outcome.interrupted:
            self._warn(
                "Training was interrupted; this is the best model so far.", ConvergenceWarning
            )
        self._model = model
        return self._adjust(model, kept.demixer)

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

    def _finish(self, sources: np.ndarray, rng: np.random.Generator) -> None:
        self._describe(self._model, sources, rng)
        mne.utils.logger.info(self.summary())

    def _warn(self, message: str, category: type[Warning]) -> None:
        self.notes_.append(message)
        warnings.warn(message, category, stacklevel=6)
