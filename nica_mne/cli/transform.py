"""The ``transform`` command."""

from pathlib import Path

from nica_mne.cli import flags


def transform(
    model: flags.Model,
    files: list[Path],
    *,
    out: Path,
    subjects: flags.Subjects = None,
    config: flags.Config = None,
    overwrite: flags.Overwrite = False,
    options: flags.InputOptions = flags.INPUT_OPTIONS,
    workers: flags.Workers = flags.WORKERS,
    preparation: flags.FallbackPreparation = flags.PREPARATION,
) -> None:
    """Prepare recordings as those of the model's fit were, and save their sources as FIF.

    Parameters
    ----------
    files
        Continuous recordings that MNE reads, or Epochs in FIF.
    out
        A folder or, for one recording, NAME_raw.fif.
    """
    from nica_mne import read_nica
    from nica_mne.study.inputs import list_inputs
    from nica_mne.study.outputs import FIF, check_outputs, fif_name, write_sources
    from nica_mne.study.saved_model import recordings_for

    inputs, out = list_inputs(files, subjects), out.expanduser()
    is_folder = out.is_dir() or not out.suffix or (len(files) > 1 and not out.name.endswith(FIF))
    paths = [out / fif_name(file.path, "sources") if is_folder else out for file in inputs]
    check_outputs(paths, FIF, [file.path for file in inputs], overwrite)
    fitted = read_nica(model)
    with recordings_for(fitted, inputs, preparation, options, workers) as items:
        check_outputs(paths, FIF, [file for item in items for file in item.files], overwrite)
        write_sources(fitted, list(zip(items, paths, strict=True)), overwrite)
    print(f"Sources: {paths[0] if len(paths) == 1 else out}")
