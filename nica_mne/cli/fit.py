"""The ``fit`` command."""

import shutil
from pathlib import Path

from nica_mne.cli import flags


def fit(
    files: list[Path],
    *,
    out: Path,
    subjects: flags.Subjects = None,
    config: flags.Config = None,
    overwrite: flags.Overwrite = False,
    preparation: flags.Preparation = flags.PREPARATION,
    method: flags.Method = flags.METHOD,
    workers: flags.Workers = flags.WORKERS,
    **own: flags.Own,
) -> None:
    """Fit a model to recordings, without labels, and save it with their preparation.

    Several people give a group model. A fit that was stopped resumes when it is run again.

    Parameters
    ----------
    files
        Continuous recordings that MNE reads, or Epochs in FIF.
    out
        The model to write, as NAME.safetensors.
    """
    from nica_mne.study import models
    from nica_mne.study.entries import list_entries
    from nica_mne.study.outputs import check_outputs
    from nica_mne.study.prepared import prepare_all
    from nica_mne.study.results import write_model
    from nica_mne.study.workers import working

    out = out.expanduser()
    model = models.make_model(method, flags.arguments(own))
    entries = list_entries(files, subjects)
    check_outputs([out], (".safetensors",), files, overwrite)
    group = subjects is not None or len({entry.subject for entry in entries}) > 1
    work = out.with_name(f"{out.name}.work")
    resuming = work.exists()
    try:
        with working(workers):
            print(f"Preparing {len(entries)} recording(s)...", flush=True)
            items, _ = prepare_all(entries, preparation, work, picks=model.picks)
            models.check_alike(model, items)
            models.fit_model(model, method.aux, items, group, work)
    except (ValueError, TypeError):
        # A mistake leaves nothing behind, and takes nothing from a fit that waits to resume.
        if not resuming:
            shutil.rmtree(work, ignore_errors=True)
        raise
    write_model(out, model)
    shutil.rmtree(work, ignore_errors=True)
    print(f"Model: {out}")
