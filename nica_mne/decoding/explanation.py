"""Where a decoding came from: each component's score, activation patterns, and artefacts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nica_mne.core.threads import one_thread
from nica_mne.decoding.relevance import Table, constant
from nica_mne.decoding.scoring import Scorer
from nica_mne.decoding.splits import Split
from nica_mne.decoding.training import Learner, Trainer

# A component leads if its outputs follow the truth by this many standard errors, and by this share
# of the best component's.
_LEAST_ERRORS, _LEAST_SHARE = 3.0, 2 / 3


class Confound(NamedTuple):
    """Artefact components that lead a decoding.

    Attributes
    ----------
    components : dict
        "eye", "heart" or "muscle" for each one's number, the best first.
    score_without : float
        The score with those components excluded.
    """

    components: dict[int, str]
    score_without: float

    def __str__(self) -> str:
        numbers: dict[str, list[str]] = {}
        for k, organ in self.components.items():
            numbers.setdefault(organ, []).append(str(k))
        names = " and ".join(
            f"{organ} component{'s' * (len(own) > 1)} {', '.join(own)}"
            for organ, own in numbers.items()
        )
        verb, them = ("lead", "them") if len(self.components) > 1 else ("leads", "it")
        return f"{names} {verb}, and without {them} the score is {self.score_without:.3f}"


@dataclass(frozen=True, eq=False)
class Findings:
    """All that an `Explanation` finds, without the features that it was found from."""

    scores: pd.DataFrame
    patterns: pd.DataFrame
    confound: Confound | None
    time_unit: str
    model: Any = None


@dataclass(frozen=True, eq=False)
class Explanation:
    """The features and folds of a decoding, from which the rest is worked out when asked for.

    ``columns`` describes the features of ``table``, with components for signals. ``covariances``
    are those of the ``components``, if their tangent space is among the features. ``names`` has
    one for each output.
    """

    model: Any
    components: np.ndarray
    artefacts: dict[int, str]
    table: Table
    columns: pd.DataFrame
    covariances: np.ndarray | None
    people: Sequence[np.ndarray]
    learner: Learner
    scorer: Scorer
    splits: Sequence[Split]
    targets: np.ndarray
    names: list[Any]
    time_unit: str

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each component's score alone, the score without it, and the loss; the best first."""
        touched = [self._touched([k]) for k in self.components]
        everything, *others = self._outputs(
            self.table, [None, *(np.flatnonzero(~own) for own in touched if not own.all())]
        )
        full = self._score(everything)
        without = [self._score(own) for own in others] or [
            self.scorer.chance(self._truth, everything)
        ]
        table = self._alone.assign(without=without, loss=np.round(full - np.array(without), 12))
        table["artefact"] = [self.artefacts.get(k, "") for k in self.components]
        return table.sort_values(["alone", "errors"], ascending=False).drop(columns="errors")

    @cached_property
    def patterns(self) -> pd.DataFrame:
        """Each feature's correlation with each output on the training trials, over the folds."""
        found = []
        with one_thread():
            for split in self.splits:
                trainer = Trainer(self.learner, constant(self.table), split, self.targets[None])
                x = self.table.values[split.fold.train]
                outputs = trainer.fit().outputs(x)
                outputs = (outputs - outputs.mean(axis=0)) / (outputs.std(axis=0) + 1e-30)
                x -= trainer.relevance.mean
                found.append(outputs.T.astype(np.float32) @ x * trainer.relevance.scale / len(x))
        index = pd.MultiIndex.from_frame(self.columns.rename(columns={"signal": "component"}))
        return pd.DataFrame(np.mean(found, axis=0, dtype=float).T, index, self.names)

    @cached_property
    def confound(self) -> Confound | None:
        """The artefact components that lead, if any do."""
        suspects = [k for k in self.components if k in self.artefacts]
        if not suspects:
            return None
        (everything,) = self._outputs(self.table, [None])
        if self._errors(everything) < _LEAST_ERRORS:
            return None
        errors = self._alone["errors"].sort_values(ascending=False)
        leaders = errors.index[errors >= max(_LEAST_ERRORS, _LEAST_SHARE * errors.max())]
        if not (found := {int(k): self.artefacts[k] for k in leaders if k in self.artefacts}):
            return None
        if len(found) == len(self.components):
            return Confound(found, self.scorer.chance(self._truth, everything))
        return Confound(found, self._score(self._outputs(self._excluding(list(found)), [None])[0]))

    @cached_property
    def _alone(self) -> pd.DataFrame:
        return self._each_alone(list(self.components))

    @cached_property
    def _tested(self) -> np.ndarray:
        return np.sort(np.concatenate([split.fold.test for split in self.splits]))

    @property
    def _truth(self) -> np.ndarray:
        return self.targets[self._tested]

    def _each_alone(self, components: list[int]) -> pd.DataFrame:
        """Score each by its own features, and by how many standard errors it follows the truth."""
        signal, partner = self.columns["signal"].to_numpy(), self.columns["partner"].to_numpy()
        # The tangent space mixes the components, so it counts only if there is nothing else.
        own = (signal == partner) & (
            (self.columns["kind"] != "covariance") | (len(self.table.widths) == 1)
        ).to_numpy()
        found = self._outputs(self.table, [np.flatnonzero(own & (signal == k)) for k in components])
        columns = {"alone": map(self._score, found), "errors": map(self._errors, found)}
        index = pd.Index(components, name="component")
        return pd.DataFrame({name: list(values) for name, values in columns.items()}, index)

    def _touched(self, components: list[int]) -> np.ndarray:
        return np.isin(self.columns[["signal", "partner"]], components).max(axis=1)

    def _excluding(self, components: list[int]) -> Table:
        """Give the features as they would be with these components excluded."""
        kept, kinds = ~self._touched(components), self.columns["kind"].to_numpy()
        widths = {kind: int((kept & (kinds == kind)).sum()) for kind in self.table.widths}
        table = replace(self.table, values=self.table.values.compress(kept, axis=1), widths=widths)
        if self.covariances is not None:
            rest = ~np.isin(self.components, components)
            fresh = Table.of({"covariance": self.covariances[:, rest][:, :, rest]}, self.people)
            table.values[:, kinds[kept] == "covariance"] = fresh.values
        return table

    def _outputs(self, table: Table, subsets: Sequence[np.ndarray | None]) -> np.ndarray:
        """Cross-validate each subset of the features; shape (n_subsets, n_tested, n_outputs)."""
        outputs = np.empty((len(subsets), len(self.targets), len(self.names)))
        with one_thread():
            for split in self.splits:
                trainer = Trainer(self.learner, constant(table), split, self.targets[None])
                x = table.values[split.fold.test]
                outputs[:, split.fold.test] = [trainer.fit(0, own).outputs(x) for own in subsets]
        return outputs[:, self._tested]

    def _score(self, outputs: np.ndarray) -> float:
        return float(self.scorer(self._truth, outputs))

    def _errors(self, outputs: np.ndarray) -> float:
        """Give the best output's correlation with the truth, in its standard errors."""
        truth = self._truth[:, None]
        truth = truth == np.arange(len(self.names)) if self.learner.n_classes else truth
        a, b = truth - truth.mean(axis=0), outputs - outputs.mean(axis=0)
        correlations = (a * b).mean(axis=0) / (a.std(axis=0) * b.std(axis=0) + 1e-30)
        return float(correlations.max() * np.sqrt(len(a)))
