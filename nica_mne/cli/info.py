"""The ``info`` command."""

from pathlib import Path


def info(what: str | None = None, /) -> None:
    """Describe a saved model, a recording and its events, or a method; or list the methods.

    Parameters
    ----------
    what
        A file, or a method's name.
    """
    from nica_mne.study.settings import Workers
    from nica_mne.study.workers import use_workers

    path = Path(what or "").expanduser()
    with use_workers(Workers()):
        if path.suffix != ".safetensors" and (path.suffix or path.is_file()):
            from nica_mne.study.overview import recording

            print(recording(path))
            return
        from nica_mne.study import describe

        if what is None:
            print(describe.methods())
        else:
            print(describe.saved_model(path) if path.suffix else describe.method(what))
