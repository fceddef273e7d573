"""The command line's entry point."""

import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any

from cyclopts import App, CoercionError, CycloptsError, Parameter

from nica_mne import __version__
from nica_mne.cli.check_device import check_device
from nica_mne.cli.clean import clean
from nica_mne.cli.config import apply_config
from nica_mne.cli.decode import decode
from nica_mne.cli.demo import demo
from nica_mne.cli.fit import fit
from nica_mne.cli.info import info
from nica_mne.cli.report import report
from nica_mne.cli.run import run
from nica_mne.cli.transform import transform

app = App(
    name="nica-mne",
    help="Nonlinear ICA for MEG and EEG.",
    version=__version__,
    default_parameter=Parameter(consume_multiple=True, negative=()),
    suppress_keyboard_interrupt=False,
)
app.config = partial(apply_config, app)
_COMMANDS: list[Any] = [demo, fit, clean, transform, decode, report, run, info, check_device]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake gives one line and a non-zero exit."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, exit_on_error=False, print_error=False)
        except KeyboardInterrupt as stop:
            print(f"nica-mne: interrupted. {stop}".strip(), file=sys.stderr)
            sys.exit(_INTERRUPTED)
        except (MemoryError, BrokenExecutor):
            sys.exit("nica-mne: error: Out of memory, or a worker was ended. Try fewer --n-jobs.")
        except (CycloptsError, ValueError, TypeError, OSError, ModuleNotFoundError) as error:
            sys.exit(f"nica-mne: error: {_one_line(_explain(error))}")


def _explain(error: Exception) -> str:
    if isinstance(error, CoercionError) and error.token and error.token.implicit_value == {}:
        return (
            f"{error.token.keyword} is no option of this command. An estimator's own argument "
            "needs a value, such as true or false."
        )
    return str(error)


def _one_line(text: object) -> str:
    return " ".join(line.strip() for line in str(text).splitlines())


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {_one_line(message)}", file=sys.stderr)
