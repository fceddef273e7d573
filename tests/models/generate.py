"""Write a folder of files in the present format, once for each release that changes it.

Run from the repository's root: ``python -m tests.models.generate``.
"""

from pathlib import Path

import numpy as np

from nica_mne.unmixing.model_file import VERSION
from tests.helpers import ESTIMATORS, make, make_raw

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{VERSION}")
    folder.mkdir()  # A released folder is never written again.
    models = {name: make(name).fit(make_raw()) for name in ESTIMATORS}
    models["group"] = make("TCL", n_layers=1).fit(
        [make_raw(), make_raw(seed=1)], subjects=["a", "b"]
    )
    x = make_raw(n_times=1000, seed=2).get_data().T
    expected = {"input": x}
    for name, model in models.items():
        subject = "b" if name == "group" else None
        model.save(folder / f"{name}.safetensors")
        expected[name] = model.transform(x, subject=subject).astype(np.float32)
        expected[f"{name} cleaned"] = model.apply(x, exclude=[0], subject=subject).astype(
            np.float32
        )
    np.savez_compressed(folder / "expected.npz", **expected)
