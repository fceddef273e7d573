"""How well any map of the present sample can recover sources: a network told the true ones."""

import torch
from torch import nn

import nica_mne as nica

_WIDTH, _STEPS, _BATCH = 128, 4000, 256


def ceiling(X, sources, seed):
    """Regress the sources on four fifths of the samples, and give the MCC on the others."""
    torch.manual_seed(seed)
    x, y = (torch.tensor((a - a.mean(axis=0)) / a.std(axis=0)).float() for a in (X, sources))
    known, new = torch.randperm(len(x)).split(len(x) * 4 // 5)[:2]
    network = nn.Sequential(
        *(nn.Linear(x.shape[1], _WIDTH), nn.SiLU()),
        *(nn.Linear(_WIDTH, _WIDTH), nn.SiLU()),
        *(nn.Linear(_WIDTH, _WIDTH), nn.SiLU()),
        nn.Linear(_WIDTH, y.shape[1]),
    )
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=_STEPS)
    for batch in known[torch.randint(len(known), (_STEPS, _BATCH))]:
        optimiser.zero_grad()
        nn.functional.mse_loss(network(x[batch]), y[batch]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return nica.mcc(network(x[new]).numpy(), sources[new])
