"""The ``decode`` command."""

from pathlib import Path
from typing import Any

from nica_mne.cli import flags


def decode(
    model: flags.Model,
    files: list[Path],
    *,
    events: flags.Events = None,
    out: Path | None = None,
    predictions: Path | None = None,
    component_scores: Path | None = None,
    figure: Path | None = None,
    subjects: flags.Subjects = None,
    test: list[Path] | None = None,
    test_events: list[str] | None = None,
    test_subjects: flags.Subjects = None,
    fit_on: list[Path] | None = None,
    fit_subjects: flags.Subjects = None,
    components: flags.Components = None,
    config: flags.Config = None,
    overwrite: flags.Overwrite = False,
    options: flags.InputOptions = flags.INPUT_OPTIONS,
    epoching: flags.Epoching = flags.EPOCHING,
    scoring: flags.Scoring = flags.SCORING,
    over_time: flags.OverTime = flags.OVER_TIME,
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
    component_scores
        Also write how well each component decodes, as NAME.tsv or NAME.csv.
    figure
        Also draw the scores, as NAME.png, NAME.svg or NAME.pdf.
    test
        Train on FILES and test on these recordings, in place of cross-validation.
    test_events
        As --events, for the recordings of --test.
    fit_on
        The recordings of the model's fit, for baselines that are fitted too.
    """
    from nica_mne.study import tables
    from nica_mne.study.decoding import DecodingTask, check_scoring
    from nica_mne.study.inputs import list_inputs, list_test_inputs
    from nica_mne.study.outputs import FIGURES, TABLES, check_outputs, write_figure, write_table
    from nica_mne.study.saved_model import read_model, recordings_for

    if over_time and (predictions or component_scores):
        raise ValueError("--predictions and --component-scores are not for decoding over time.")
    named = (out, predictions, component_scores, figure, components)
    out, predictions, component_scores, figure, components = (x and x.expanduser() for x in named)
    labelled = list_inputs(files, subjects, events or ["auto"])
    labelled += list_test_inputs(labelled, test, test_subjects, test_events)
    inputs = labelled + (list_inputs(fit_on, fit_subjects) if fit_on else [])
    read = [*(path for file in inputs for path in file.files), *filter(None, [components])]
    check_outputs(list(filter(None, (out, predictions, component_scores))), TABLES, read, overwrite)
    check_outputs([figure] if figure else [], FIGURES, read, overwrite)
    check_scoring(scoring, epoching, has_fit_data=bool(fit_on))
    fitted = read_model(model, components)
    with recordings_for(fitted, inputs, preparation, options, workers, epoching) as items:
        task = DecodingTask(items[: len(labelled)], epoching, scoring)
        print(f"Decoding {task}...", flush=True)
        if over_time:
            result: Any = task.over_time(fitted, over_time)
            scores = tables.over_time(result)
            print(scores.to_string(index=False, max_rows=60, float_format="{:.3f}".format))
        else:
            result = task.compare(fitted, items[len(labelled) :])
            scores = tables.scores(result)
            print(result)
        if out is not None:
            write_table(out, scores, overwrite)
        if predictions is not None:
            write_table(predictions, task.predictions(result), overwrite)
        if component_scores is not None:
            write_table(component_scores, tables.component_scores(result), overwrite)
        if figure is not None:
            write_figure(figure, result, overwrite)
