"""One trainer for every network, head and objective."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from nica_mne.core.models.base import Head
from nica_mne.core.networks.demixers import Network
from nica_mne.core.training.journal import Journal
from nica_mne.core.training.soap import Soap

_BATCH = 512
_HELD_OUT_BATCHES = 16
_WARM_UP = 100
_REFRESH_EVERY = 10
_PERIOD = 200


class Batches(Protocol):
    """What training needs of a source model; see `SourceModel`."""

    observes: ClassVar[bool]

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray: ...


@dataclass(frozen=True)
class Snapshot:
    """Each restart's held-out loss, and the parameters that gave it."""

    losses: np.ndarray
    values: list[Tensor]


class Training:
    """A network and a head in training, with all restarts side by side.

    The rate stays level in `hold` and falls to zero in `anneal`, so the length of a run need
    not be known at its start.
    """

    def __init__(
        self,
        network: Network,
        head: Head,
        model: Batches,
        data: np.ndarray,
        rng: np.random.Generator,
        device: torch.device,
        progress: tqdm,
        journal: Journal | None = None,
    ) -> None:
        self.network, self.head, self.model = network.to(device), head.to(device), model
        self.step = self.n_recoveries = 0
        self.history: list[tuple[int, float]] = []
        self.data, self._tensor = data, torch.from_numpy(data).to(device)
        self._rng, self._progress = rng, progress
        named = list(network.weights.items())
        self._optimiser = Soap(
            [p for name, p in named if name in network.matrices],
            [*(p for name, p in named if name not in network.matrices), *head.parameters()],
        )
        self._rate = network.rate
        self._held_out = [
            torch.from_numpy(model.draw(rng, _BATCH, held_out=True)).to(device)
            for _ in range(_HELD_OUT_BATCHES)
        ]
        self._index = self._held_out[0].clone()
        replay = device.type == "cuda" and network.stays_on_device
        self._run_step = _Replayed(self._update, device) if replay else self._update
        self._observed = self._n_stages = 0
        self._journal, self._name = journal, "" if journal is None else journal.new_run()
        self.best = self._snapshot()

    def hold(self, n_steps: int) -> float:
        """Train at the full rate, and give the held-out loss of the averaged parameters."""
        return self._train(n_steps, lambda _: 1.0, average=True)

    def anneal(self, n_steps: int) -> float:
        """Train while the rate falls to zero, and give the last held-out loss."""
        return self._train(n_steps, lambda done: 1 - done / n_steps, average=False)

    def result(self) -> Network:
        """Give the best restart at its best checkpoint, on the CPU."""
        current = self._copy()
        self._load(self.best.values)
        arrays = self.network.arrays(int(self.best.losses.argmin()))
        self._load(current)
        return type(self.network)(arrays)

    def loss(self, index: Tensor, exact: bool = False) -> Tensor:
        """Give each restart's loss on a batch; unless ``exact``, only its gradient is right."""
        inputs = self._tensor[index.flatten()]
        inputs = inputs if exact else self.head.augment(inputs, index)
        return self.network.loss(inputs.T, self.head, index, exact)

    def _update(self) -> None:
        loss = self.loss(self._index).sum()
        self._optimiser.step(torch.autograd.grad(loss, self._optimiser.parameters))
        if self.network.decay:
            self._optimiser.shrink(list(self.network.parameters()), self.network.decay)

    def _train(self, n_steps: int, schedule: Callable[[int], float], average: bool) -> float:
        n_periods = math.ceil(n_steps / _PERIOD)
        self._n_stages += 1
        losses = self._recall()
        for steps in np.array_split(np.arange(n_steps), n_periods)[len(losses) :]:
            mean = self._period([schedule(int(done)) for done in steps])
            now = self._snapshot(mean if average else None)
            self._mend(now)
            losses.append(float(now.losses.min()))
            self.history.append((self.step, losses[-1]))
            self._record(losses)
            self._progress.set_postfix(held_out_loss=f"{losses[-1]:.3f}", refresh=False)
            self._progress.update(len(steps))
        return min(losses)

    def _record(self, losses: list[float]) -> None:
        """Note how this stage went so far, and the whole state that the next step needs."""
        if self._journal is None:
            return
        self._journal.entries |= {
            f"{self._name}, stage {self._n_stages}": {
                "losses": list(losses),
                "best": [self.best.losses, *_arrays(self.best.values)],
                "history": list(self.history),
                "counts": [self.step, self.n_recoveries, self._observed, self._rate],
                "generator": json.dumps(self._rng.bit_generator.state, default=np.ndarray.tolist),
            },
            self._name: [_arrays(self._optimiser.tensors()), self.head.observed()],
        }
        self._journal.changed()

    @torch.no_grad()
    def _recall(self) -> list[float]:
        """Take up this stage where the journal left it; give the losses of its periods so far."""
        entries = {} if self._journal is None else self._journal.entries
        if (stage := entries.get(f"{self._name}, stage {self._n_stages}")) is None:
            return []
        losses, *values = stage["best"]
        self.best = Snapshot(losses, [torch.tensor(x).to(self._index.device) for x in values])
        self.history = [tuple(point) for point in stage["history"]]
        self.step, self.n_recoveries, self._observed, self._rate = stage["counts"]
        self._rng.bit_generator.state = json.loads(stage["generator"])
        arrays, observed = entries[self._name]
        for target, array in zip(self._optimiser.tensors(), arrays, strict=True):
            target.copy_(torch.tensor(array))
        self.network.refresh()
        self.head.recall(observed)
        return list(stage["losses"])

    def _period(self, factors: list[float]) -> list[Tensor]:
        """Take steps at these fractions of the rate; give the parameters' mean over the last."""
        # A pass over all the data is paid for by a number of steps that grows with them.
        if self.model.observes and self.step - self._observed >= len(self.data) / _BATCH / 2:
            self.head.observe(self.network.demix(self.data))
            self._observed = self.step
        batches = np.stack([self.model.draw(self._rng, _BATCH) for _ in factors])
        copies = []
        for i, batch in enumerate(torch.from_numpy(batches).to(self._index.device)):
            self.step += 1
            self._index.copy_(batch)
            self._optimiser.prepare(self._rate * min(factors[i], self.step / _WARM_UP), self.step)
            self._run_step()
            if self.step % _REFRESH_EVERY == 0 or self.step in (1, 3):
                self._optimiser.refresh()
                self.network.refresh()
            if (left := len(factors) - 1 - i) % 5 == 0 and left <= len(factors) // 3:
                copies.append(self._copy())
        return [torch.stack(values).mean(dim=0) for values in zip(*copies, strict=True)]

    @torch.no_grad()
    def _snapshot(self, values: list[Tensor] | None = None) -> Snapshot:
        current = self._copy()
        values = values or current
        self._load(values)
        losses = torch.stack([self.loss(index, exact=True) for index in self._held_out]).mean(dim=0)
        self._load(current)
        return Snapshot(losses.nan_to_num(np.inf, np.inf, np.inf).cpu().numpy(), values)

    def _mend(self, now: Snapshot) -> None:
        """Remember each restart's best, and send one that has diverged back to it, slower."""
        better = torch.from_numpy(now.losses < self.best.losses).to(self._index.device)
        values = [_where(better, *pair) for pair in zip(now.values, self.best.values, strict=True)]
        self.best = Snapshot(np.minimum(now.losses, self.best.losses), values)
        lost = ~(now.losses < self.best.losses + self.data.shape[1])
        if lost.any():
            mask = torch.from_numpy(lost).to(self._index.device)
            self._load([_where(mask, *pair) for pair in zip(values, self._copy(), strict=True)])
            self._optimiser.forget(mask)
            self.n_recoveries += 1
            self._rate *= 1 - 0.5 * lost.mean()

    def _copy(self) -> list[Tensor]:
        return [p.detach().clone() for p in self._optimiser.parameters]

    @torch.no_grad()
    def _load(self, values: list[Tensor]) -> None:
        for target, value in zip(self._optimiser.parameters, values, strict=True):
            target.copy_(value)
        self.network.refresh()


def _arrays(tensors: list[Tensor]) -> list[np.ndarray]:
    return [tensor.detach().cpu().numpy().copy() for tensor in tensors]


def _where(mask: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(mask.view(-1, *[1] * (chosen.ndim - 1)), chosen, other)


class _Replayed:
    """A step that, after a few ordinary runs on a side stream, is replayed as a CUDA graph."""

    def __init__(self, step: Callable[[], None], device: torch.device) -> None:
        self._step, self._device, self._warm_ups = step, device, 3
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        with torch.cuda.device(self._device):
            if self._warm_ups:
                self._warm_up()
            else:
                self._graph.replay()

    def _warm_up(self) -> None:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step()
        torch.cuda.current_stream().wait_stream(stream)
        self._warm_ups -= 1
        if not self._warm_ups:
            with torch.cuda.graph(self._graph, stream=stream):
                self._step()
