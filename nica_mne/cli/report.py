"""The ``report`` command."""

from pathlib import Path

from nica_mne.cli import flags


def report(
    model: flags.Model,
    files: list[Path] | None = None,
    *,
    out: Path,
    title: str | None = None,
    subjects: flags.Subjects = None,
    task: list[Path] | None = None,
    task_subjects: flags.Subjects = None,
    events: flags.Events = None,
    components: flags.Components = None,
    config: flags.Config = None,
    overwrite: flags.Overwrite = False,
    options: flags.InputOptions = flags.INPUT_OPTIONS,
    epoching: flags.Epoching = flags.EPOCHING,
    scoring: flags.Scoring = flags.SCORING,
    workers: flags.Workers = flags.WORKERS,
    preparation: flags.FallbackPreparation = flags.PREPARATION,
) -> None:
    """Write one HTML page on a model, its components and, given a task, its decoding.

    Parameters
    ----------
    files
        The recordings of the model's fit. Without them, the page shows what the model holds.
    out
        The page to write, as NAME.html.
    title
        Its heading.
    task
        Recordings whose trials are decoded, as `nica-mne decode` does.
    """
    from nica_mne.study.decoding import DecodingTask, check_scoring
    from nica_mne.study.inputs import list_inputs
    from nica_mne.study.outputs import check_outputs, write_report
    from nica_mne.study.saved_model import read_model, recordings_for

    out = out.expanduser()
    fit_on = list_inputs(files, subjects) if files else []
    inputs = fit_on + (list_inputs(task, task_subjects, events or ["auto"]) if task else [])
    check_outputs([out], (".html",), [file for x in inputs for file in x.files], overwrite)
    if task:
        check_scoring(scoring, epoching, has_fit_data=bool(fit_on))
    fitted, comparison = read_model(model, components), None
    with recordings_for(fitted, inputs, preparation, options, workers, epoching) as items:
        rest, labelled = items[: len(fit_on)], items[len(fit_on) :]
        if labelled:
            comparison = DecodingTask(labelled, epoching, scoring).compare(fitted, rest)
            print(comparison, flush=True)
        write_report(out, fitted, rest, comparison, title, overwrite)
    print(f"Report: {out}")
