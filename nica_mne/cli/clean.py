"""The ``clean`` command."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from nica_mne.cli import flags


def clean(
    model: flags.Model,
    files: list[Path],
    *,
    out: Path,
    subjects: flags.Subjects = None,
    components: flags.Components = None,
    config: flags.Config = None,
    overwrite: flags.Overwrite = False,
    options: flags.InputOptions = flags.INPUT_OPTIONS,
    cleaning: flags.Cleaning = flags.CLEANING,
    workers: flags.Workers = flags.WORKERS,
    preparation: flags.FallbackPreparation = flags.PREPARATION,
) -> None:
    """Remove eye, heart or muscle components from recordings, and save them as FIF.

    To remove others, edit the column "status" of components.tsv and run the same command again.

    Parameters
    ----------
    files
        Continuous recordings that MNE reads, or Epochs in FIF.
    out
        The folder for the cleaned files, the table of components and a report.
    """
    from nica_mne.files.resume import LEDGER, Ledger, work_folder
    from nica_mne.study.cleaning import REPORT, WORK, check_cleaning, clean_into, removal
    from nica_mne.study.inputs import list_inputs
    from nica_mne.study.outputs import FIF, check_outputs, fif_name
    from nica_mne.study.review import TABLE, Review
    from nica_mne.study.saved_model import read_model, recordings_for

    inputs, out, say = list_inputs(files, subjects), out.expanduser(), partial(print, flush=True)
    if out.name.endswith(FIF):
        raise ValueError(
            f"--out must be a folder, as a table and a report go there too; got {out}."
        )
    if components is not None and replace(cleaning, filtered=False) != flags.CLEANING:
        raise ValueError("--components says what to remove: leave out --remove and its channels.")
    paths = [out / fif_name(file.path, "clean") for file in inputs]
    check_outputs(paths, FIF, [file.path for file in inputs], overwrite=True)
    fitted = read_model(model, components)
    check_cleaning(cleaning, fitted)
    if fitted.subjects_ is None and len({file.subject for file in inputs}) > 1:
        raise ValueError(
            "These are the files of several people, and the model is one person's. Fit a model "
            "for each, or one to them all."
        )
    with work_folder(out, {LEDGER, TABLE, REPORT, *(path.name for path in paths)}):
        review = Review(out, Ledger(out, overwrite), cleaning)
        if components is None:
            review.check(fitted)
        elif (edited := review.edited()) and not edited.samefile(components.expanduser()):
            raise ValueError(f"{edited} has been edited. Leave out --components, or move it away.")
        with recordings_for(
            fitted, inputs, preparation, options, workers, None, out / WORK
        ) as items:
            check_outputs(paths, FIF, [x for item in items for x in item.files], overwrite=True)
            say(removal(fitted, components or review.settle(fitted, items, say)))
            targets = dict(zip(paths, items, strict=True))
            clean_into(out, review.ledger, fitted, targets, cleaning, say)
    say(f"Cleaned: {paths[0] if len(paths) == 1 else out}\nReport: {out / REPORT}")
