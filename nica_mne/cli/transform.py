"""The ``transform`` command."""

import re
from pathlib import Path

from nica_mne.cli import flags

_FIF = (".fif", ".fif.gz")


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
    from nica_mne.study.outputs import check_outputs, write_sources
    from nica_mne.study.saved_model import recordings_for

    inputs, out = list_inputs(files, subjects), out.expanduser()
    is_folder = out.is_dir() or not out.suffix or (len(files) > 1 and not out.name.endswith(_FIF))
    paths = [out / _name(file) if is_folder else out for file in files]
    check_outputs(paths, _FIF, [file.path for file in inputs], overwrite)
    fitted = read_nica(model)
    with recordings_for(fitted, inputs, preparation, options, workers) as items:
        check_outputs(paths, _FIF, [file for item in items for file in item.files], overwrite)
        write_sources(fitted, list(zip(items, paths, strict=True)), overwrite)
    print(f"Sources: {paths[0] if len(paths) == 1 else out}")


def _name(file: Path) -> str:
    """Name a recording's sources as MNE expects of Raw and Epochs."""
    stem = Path(file.name.removesuffix(".gz")).stem
    kind = "epo" if stem.endswith("epo") else "raw"
    return f"{re.sub(r'[-_](raw|epo)$', '', stem)}_sources_{kind}.fif"
