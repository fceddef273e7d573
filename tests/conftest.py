import os
from pathlib import Path

import matplotlib
import mne
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

matplotlib.use("agg")
settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _quiet_and_narrow():
    """Tests run side by side, so each keeps to one thread."""
    import torch

    torch.set_num_threads(1)
    with mne.use_log_level("warning"), threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public recordings: NICA_MNE_DATA, or shared/data beside the checkout."""
    folder = Path(os.environ.get("NICA_MNE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no folder of real recordings")
    return folder
