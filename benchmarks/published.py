"""The papers' training recipes in plain PyTorch, written from their descriptions.

Each is told the mixing's depth, as the papers' were. HMM-nICA's recipe is not ported.
"""

import numpy as np
import torch
from sklearn.decomposition import PCA, FastICA
from torch import nn
from torch.nn import functional

from benchmarks.timing import timed


class Maxout(nn.Module):
    """Hidden layers of twice the input's width, each unit the larger of two pieces."""

    def __init__(self, n, n_layers):
        super().__init__()
        widths = [n] + [2 * n] * (n_layers - 1)
        self.hidden = nn.ModuleList(nn.Linear(width, 4 * n) for width in widths[:-1])
        self.last = nn.Linear(widths[-1], n)

    def forward(self, x):
        for layer in self.hidden:
            x = torch.maximum(*layer(x).chunk(2, dim=1))
        return self.last(x)


def descend(parameters, loss, n_steps):
    """SGD with momentum, weight decay, one drop of the rate, and a running average."""
    optimiser = torch.optim.SGD(parameters, 0.01, momentum=0.9, weight_decay=1e-4)
    averages = [p.detach().clone() for p in parameters]
    for step in range(n_steps):
        optimiser.param_groups[0]["lr"] = 0.01 if step < 0.7 * n_steps else 0.001
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        with torch.no_grad():
            for average, p in zip(averages, parameters, strict=True):
                average.lerp_(p, max(0.001, 9 / (10 + step)))
    for average, p in zip(averages, parameters, strict=True):
        p.data = average


def train_tcl(x, labels, n_layers, n_steps):
    network, head = Maxout(x.shape[1], n_layers), nn.Linear(x.shape[1], int(labels.max()) + 1)

    def loss():
        index = torch.randint(len(x), (512,))
        return functional.cross_entropy(head(network(x[index]).abs()), labels[index])

    descend([*network.parameters(), *head.parameters()], loss, n_steps)
    return network


def tcl(sim, n_layers, n_steps):
    """Estimate the sources' magnitudes: the closing ICA acts on the rectified features."""
    x = _whitened(sim.X)
    features = train_tcl(x, torch.tensor(sim.labels), n_layers, n_steps)(x).abs().detach().numpy()
    return FastICA(random_state=0).fit_transform(
        features + 1e-6 * np.random.default_rng(0).normal(size=features.shape)
    )


def pcl(sim, n_layers, n_steps):
    """Estimate the sources by telling neighbouring pairs from random ones."""
    x = _whitened(sim.X)
    network, n = Maxout(x.shape[1], n_layers), x.shape[1]
    head = nn.Parameter(torch.tensor([1.0, -0.5, 0, 0.5, 0, 0])[:, None].repeat(1, n))
    real = (torch.arange(512) < 256).float()

    def loss():
        index = torch.randint(1, len(x), (512,))
        before = torch.where(real > 0, index - 1, torch.randint(len(x), (512,)))
        now, past = network(x[index]), network(x[before])
        terms = (
            (head[3] * now + head[4]) ** 2
            - (head[0] * now + head[1] * past + head[2]).abs()
            + head[5]
        )
        return functional.binary_cross_entropy_with_logits(terms.sum(dim=1), real)

    descend([*network.parameters(), head], loss, n_steps)
    return network(x).detach().numpy()


def yardstick():
    """Give the CPU seconds of one step of the TCL recipe on 20 inputs and 256 segments."""
    x, labels = torch.randn(20_000, 20), torch.arange(20_000) % 256
    return timed(train_tcl, x, labels, 3, 300, repeats=3)[1] / 300


def _whitened(x):
    torch.manual_seed(0)
    return torch.tensor(PCA(whiten=True).fit_transform(x), dtype=torch.float32)
