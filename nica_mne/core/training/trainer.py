"""One trainer for every network, head and objective."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from nica_mne.core.models.base import Head
from nica_mne.core.networks.demixers import Network
from nica_mne.core.threads import in_background, in_threads
from nica_mne.core.training.journal import Journal
from nica_mne.core.training.soap import Soap

_LEAST_BATCH, _HELD_OUT_SAMPLES = 512, 8192
_WARM_UP = 50
_REFRESH_EVERY = 10
_PERIOD = 100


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

    It goes in cycles, in each of which the rate falls to zero. So the length of a run need not be
    known at its start, and a network is judged when the noise of training has left it.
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
        self._names = sorted(network.weights, key=lambda name: name not in network.matrices)
        own = [network.weights[name] for name in self._names]
        n_matrices = len(set(self._names) & set(network.matrices))
        self._optimiser = Soap(own[:n_matrices], [*own[n_matrices:], *head.parameters()])
        self._rate = network.rate
        self.batch = int(np.clip(len(data) // 16, _LEAST_BATCH, network.largest_batch))
        # Two cores can each take half of a large batch. One core does the same, in turn.
        self._n_parts = 2 if device.type == "cpu" and self.batch >= 2 * _LEAST_BATCH else 1
        drawn = [
            model.draw(rng, self.batch // self._n_parts, held_out=True)
            for _ in range(_HELD_OUT_SAMPLES * self._n_parts // self.batch)
        ]
        self._held_out = [torch.from_numpy(index).to(device) for index in drawn]
        self._index = torch.stack(self._held_out[: self._n_parts])
        replay = device.type == "cuda" and network.stays_on_device
        self._run_step = _Replayed(self._update, device) if replay else self._update
        self._observed = self._n_stages = 0
        self._journal, self._name = journal, "" if journal is None else journal.new_run()
        self.best = self._snapshot()

    def cycle(self, n_steps: int) -> float:
        """Train while the rate falls from full to zero, and give the least held-out loss."""
        done, self._n_stages = np.arange(n_steps), self._n_stages + 1
        factors = np.minimum((done + 1) / _WARM_UP, 1 - done / n_steps)
        losses = self._recall()
        for part in np.array_split(factors, math.ceil(n_steps / _PERIOD))[len(losses) :]:
            self._period(part.tolist())
            self._mend(now := self._snapshot())
            losses.append(float(now.losses.min()))
            self.history.append((self.step, losses[-1]))
            self._record(losses)
            self._progress.set_postfix(held_out_loss=f"{losses[-1]:.3f}", refresh=False)
            self._progress.update(len(part))
        return min(losses)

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

    def _gradients(self, index: Tensor) -> tuple[Tensor, ...]:
        loss = self.loss(index).sum() / self._n_parts
        return torch.autograd.grad(loss, self._optimiser.parameters)

    def _update(self) -> None:
        network, optimiser, n = self.network, self._optimiser, len(self._names)
        parts = in_threads(self._gradients, self._index)
        with torch.no_grad():
            gradients = [sum(others, first) for first, *others in zip(*parts, strict=True)]
            gradients[:n] = map(network.local, self._names, gradients[:n])
            steps = optimiser.steps(gradients)
            for name, step in zip(self._names, steps, strict=False):
                network.move(name, step)
            for values, step in zip(optimiser.parameters[n:], steps[n:], strict=True):
                values.add_(step)
        if network.decay:
            optimiser.shrink(list(network.parameters()), network.decay)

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
        self.head.recall(observed)
        return list(stage["losses"])

    def _period(self, factors: list[float]) -> None:
        """Take steps at these fractions of the rate."""
        # A pass over all the data is paid for by a number of steps that grows with them.
        if self.model.observes and self.step - self._observed >= len(self.data) / self.batch / 2:
            self.head.observe(self.network.demix(self.data))
            self._observed = self.step
        size, n = self.batch // self._n_parts, self._n_parts
        batches = np.array([[self.model.draw(self._rng, size) for _ in range(n)] for _ in factors])
        for i, batch in enumerate(torch.from_numpy(batches).to(self._index.device)):
            self._index.copy_(batch)
            if i % _REFRESH_EVERY == 0 or self.step in (1, 3):
                beside = in_background(self._optimiser.refresh)
                self.network.refresh(self._tensor[batch[0].flatten()].T)
                beside.result()
            self.step += 1
            self._optimiser.prepare(self._rate * factors[i], self.step)
            self._run_step()

    def _snapshot(self) -> Snapshot:
        loss = torch.no_grad()(partial(self.loss, exact=True))
        losses = torch.stack(in_threads(loss, self._held_out)).mean(dim=0)
        return Snapshot(losses.nan_to_num(np.inf, np.inf, np.inf).cpu().numpy(), self._copy())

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
