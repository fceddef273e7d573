"""The command line's entry point."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App

from nica_mne import __version__
from nica_mne.cli.demo import demo

app = App(name="nica-mne", help="Nonlinear ICA for MEG and EEG.", version=__version__)
app.command(demo)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake gives one line and a non-zero exit."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments)
        except (ValueError, OSError) as error:
            sys.exit(f"nica-mne: error: {error}")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
