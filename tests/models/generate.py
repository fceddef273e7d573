"""Write a folder of files in the present format, once for each release that changes it.

Run from the repository's root: ``python -m tests.models.generate``.
"""

from pathlib import Path

import numpy as np

import nica_mne as nica
from nica_mne.datasets import simulate_tcl
from nica_mne.datasets.mixings import couplings, through_sensors
from nica_mne.unmixing.model_file import VERSION
from tests.helpers import ESTIMATORS, make, make_raw


def denoising():
    sim = simulate_tcl(4, 24, 500, mixing=through_sensors(couplings(2), 6, 0.2), random_state=0)
    model = make("TCL", **sim.params, n_layers="auto", refine="auto", max_steps=400).fit(
        1e-5 * sim.X
    )
    assert model.objective_ == "denoising"
    return model


OTHERS = {
    "TCL-denoising": denoising,
    "PCL-delays": lambda: make("PCL", embedding=nica.Delays()).fit(make_raw()),
    "PCL-band-power": lambda: make("PCL", embedding=nica.BandPower(window=0.2)).fit(make_raw()),
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{VERSION}")
    folder.mkdir()  # A released folder is never written again.
    models = {name: make(name).fit(make_raw()) for name in ESTIMATORS}
    models["group"] = make("TCL", n_layers=1).fit(
        [make_raw(), make_raw(seed=1)], subjects=["a", "b"]
    )
    models |= {name: fit() for name, fit in OTHERS.items()}
    x = make_raw(n_times=1000, seed=2).get_data().T
    expected = {"input": x}
    for name, model in models.items():
        subject = "b" if name == "group" else None
        model.save(folder / f"{name}.safetensors")
        expected[name] = model.transform(x, subject=subject).astype(np.float32)
        if getattr(model, "embedding", None) is None:
            cleaned = model.apply(x, exclude=[0], subject=subject)
            expected[f"{name} cleaned"] = cleaned.astype(np.float32)
    np.savez_compressed(folder / "expected.npz", **expected)
