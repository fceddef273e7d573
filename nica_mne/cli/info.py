"""The ``info`` command."""

from pathlib import Path


def info(what: str | None = None, /) -> None:
    """Describe a saved model, a recording and its events, or a method; or list the methods.

    Parameters
    ----------
    what
        A file, or a method's name.
    """
    from nica_mne.study import describe
    from nica_mne.study.settings import Workers
    from nica_mne.study.workers import use_workers

    path = Path(what or "").expanduser()
    with use_workers(Workers()):
        if what is None:
            print(describe.methods())
        elif path.suffix or path.is_file():
            print(describe.file(path))
        else:
            print(describe.method(what))
