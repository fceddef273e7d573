"""The ``fit`` command."""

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
    **own: flags.EstimatorArguments,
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
    from nica_mne.study.arguments import make_model
    from nica_mne.study.inputs import list_inputs
    from nica_mne.study.outputs import check_outputs, write_model
    from nica_mne.study.recordings import kept_copies, load_recordings, remove_copies
    from nica_mne.study.workers import use_workers

    out = out.expanduser()
    arguments = flags.arguments(own)
    # This command decodes nothing, so --bands can only be the model's.
    if "bands" in arguments:
        arguments["fit_bands"] = arguments.pop("bands")
    model = make_model(method, arguments)
    inputs = list_inputs(files, subjects)
    check_outputs([out], (".safetensors",), files, overwrite)
    group = subjects is not None or len({file.subject for file in inputs}) > 1
    work = out.with_name(f"{out.name}.work")
    with kept_copies(work), use_workers(workers):
        # Another fit may have ended between the first check and the lock.
        check_outputs([out], (".safetensors",), files, overwrite)
        print(f"Preparing {len(inputs)} recording(s)...", flush=True)
        items, _ = load_recordings(inputs, preparation, work, picks=model.picks)
        models.check_compatible(model, items)
        models.fit_model(model, method.aux, items, group, work)
        write_model(out, model, overwrite)
        remove_copies(work)
    print(f"Model: {out}")
