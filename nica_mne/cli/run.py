"""The ``run`` command."""

from functools import partial
from pathlib import Path

from nica_mne.cli import flags


def run(
    bids_root: Path,
    out: Path,
    *,
    selection: flags.Selection,
    clean: bool = False,
    skip_unreadable: bool = False,
    config: flags.Config = None,
    overwrite: flags.Overwrite = False,
    preparation: flags.Preparation = flags.PREPARATION,
    method: flags.Method = flags.METHOD,
    cleaning: flags.Cleaning = flags.CLEANING,
    epoching: flags.Epoching = flags.EPOCHING,
    scoring: flags.Scoring = flags.SCORING,
    over_time: flags.OverTime = flags.OVER_TIME,
    workers: flags.Workers = flags.WORKERS,
    **own: flags.EstimatorArguments,
) -> None:
    """Fit, transform, decode and report on a BIDS data set. A run that was stopped resumes.

    Parameters
    ----------
    bids_root
        The data set, which is only read.
    out
        The folder for the derivatives.
    clean
        Also remove artefacts, as `nica-mne clean` does, and decode without them. Any flag
        under Cleaning implies this.
    skip_unreadable
        Go on without the recordings that cannot be used, and list them.
    """
    from nica_mne.study.pipeline import Pipeline
    from nica_mne.study.workers import use_workers

    with use_workers(workers):
        Pipeline(
            root=bids_root.expanduser().absolute(),
            out=out.expanduser(),
            selection=selection,
            preparation=preparation,
            method=method,
            own=flags.arguments(own),
            cleaning=cleaning if clean or cleaning != flags.CLEANING else None,
            epoching=epoching,
            scoring=scoring,
            over_time=over_time,
            skip_unreadable=skip_unreadable,
            overwrite=overwrite,
            say=partial(print, flush=True),
        ).run()
