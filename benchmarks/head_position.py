"""What a head movement between rest and task costs on the simulated MEG study."""

import cyclopts
import numpy as np
import pandas as pd

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed

MOVEMENTS = {
    "still": ((0, 0, 0), (0, 0, 0)),
    "15 mm back, nose 8° down": ((0, -15, 0), (-8, 0, 0)),
    "15 mm right, turned 8°": ((15, 0, 0), (0, 0, 8)),
    "15 mm up, tilted 8°": ((0, 0, 15), (0, 8, 0)),
    "15 mm down, nose 8° up": ((0, 0, -15), (8, 0, 0)),
    "30 mm down and back, nose 15° down": ((0, -21, -21), (-15, 0, 0)),
}


def ceiling(x, sources):
    """Give the MCC of the best linear filters for these very data, found from the true sources."""
    x = x / x.std(axis=0)
    return nica.mcc(x @ np.linalg.solve(x.T @ x, x.T @ sources), sources)


def measure(method, seed):
    rows, model = [], None
    for movement, (shift, rotation) in MOVEMENTS.items():
        study = nica.datasets.simulate_meg_study(
            head_shift=shift, head_rotation=rotation, random_state=seed
        )
        # The rest run is the same for every movement.
        model = model or getattr(nica, method)(n_components=20, random_state=seed).fit(study.rest)
        sources, seconds = timed(model.transform, study.task)
        # An array has no head position, so it is not carried.
        x = study.task.get_data("meg").T
        rows.append(
            {
                "movement": movement,
                "MCC": nica.mcc(sources, study.task_sources),
                "not carried": nica.mcc(model.transform(x), study.task_sources),
                "ceiling": ceiling(x, study.task_sources),
                "CPU s": seconds,
            }
        )
        print(seed, rows[-1], flush=True)
    return rows


def main(*, method: str = "TCL", seeds: tuple[int, ...] = (201, 202, 203)):
    """Fit on rest, move the head, and score the task's sources against the true ones."""
    prepare()
    table = pd.DataFrame([row for seed in seeds for row in measure(method, seed)])
    print(markdown(table.groupby("movement", sort=False).mean()))


if __name__ == "__main__":
    cyclopts.run(main)
