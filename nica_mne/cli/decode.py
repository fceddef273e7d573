"""The ``decode`` command."""

from pathlib import Path

from nica_mne.cli import flags


def decode(
    model: flags.Model,
    files: list[Path],
    *,
    events: flags.Events = None,
    out: Path | None = None,
    predictions: Path | None = None,
    subjects: flags.Subjects = None,
    fit_on: list[Path] | None = None,
    fit_subjects: flags.Subjects = None,
    config: flags.Config = None,
    overwrite: flags.Overwrite = False,
    applying: flags.Applying = flags.APPLYING,
    epoching: flags.Epoching = flags.EPOCHING,
    scoring: flags.Scoring = flags.SCORING,
    workers: flags.Workers = flags.WORKERS,
    preparation: flags.Repeated = flags.PREPARATION,
) -> None:
    """Tell a task's events apart from a model's sources, beside baselines, and print the scores.

    Parameters
    ----------
    files
        The task: continuous recordings that MNE reads, or Epochs in FIF.
    out
        Also write the scores, as NAME.tsv or NAME.csv.
    predictions
        Also write each trial's predictions, as NAME.tsv or NAME.csv.
    fit_on
        The recordings of the model's fit, for baselines that are fitted too.
    """
    from nica_mne import read_nica
    from nica_mne.study.applying import prepared_for
    from nica_mne.study.entries import list_entries
    from nica_mne.study.outputs import TABLES, check_outputs, write_table
    from nica_mne.study.scoring import Task, check_scoring
    from nica_mne.study.tables import scores

    out, predictions = (path and path.expanduser() for path in (out, predictions))
    labelled = list_entries(files, subjects, events or ["auto"])
    entries = labelled + (list_entries(fit_on, fit_subjects) if fit_on else [])
    inputs = [file for entry in entries for file in entry.files]
    check_outputs(list(filter(None, (out, predictions))), TABLES, inputs, overwrite)
    check_scoring(scoring, has_fit_data=bool(fit_on))
    fitted, column = read_nica(model), epoching.label_column
    with prepared_for(fitted, entries, preparation, applying, workers, column) as items:
        task = Task(items[: len(labelled)], epoching, scoring)
        print(f"Decoding {task}...", flush=True)
        comparison = task.compare(fitted, items[len(labelled) :])
        print(comparison)
        if out is not None:
            write_table(out, scores(comparison))
        if predictions is not None:
            write_table(predictions, task.predictions(comparison))
