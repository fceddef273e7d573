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
    components: flags.Components = None,
    config: flags.Config = None,
    overwrite: flags.Overwrite = False,
    options: flags.InputOptions = flags.INPUT_OPTIONS,
    epoching: flags.Epoching = flags.EPOCHING,
    scoring: flags.Scoring = flags.SCORING,
    workers: flags.Workers = flags.WORKERS,
    preparation: flags.FallbackPreparation = flags.PREPARATION,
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
    from nica_mne.study.decoding import DecodingTask, check_scoring
    from nica_mne.study.inputs import list_inputs
    from nica_mne.study.outputs import TABLES, check_outputs, write_table
    from nica_mne.study.saved_model import read_model, recordings_for
    from nica_mne.study.tables import scores

    out, predictions = (path and path.expanduser() for path in (out, predictions))
    labelled = list_inputs(files, subjects, events or ["auto"])
    inputs = labelled + (list_inputs(fit_on, fit_subjects) if fit_on else [])
    read = [path for file in inputs for path in file.files]
    read += [components.expanduser()] if components else []
    check_outputs(list(filter(None, (out, predictions))), TABLES, read, overwrite)
    check_scoring(scoring, has_fit_data=bool(fit_on))
    fitted, column = read_model(model, components), epoching.label_column
    with recordings_for(fitted, inputs, preparation, options, workers, column) as items:
        task = DecodingTask(items[: len(labelled)], epoching, scoring)
        print(f"Decoding {task}...", flush=True)
        comparison = task.compare(fitted, items[len(labelled) :])
        print(comparison)
        if out is not None:
            write_table(out, scores(comparison), overwrite)
        if predictions is not None:
            write_table(predictions, task.predictions(comparison), overwrite)
