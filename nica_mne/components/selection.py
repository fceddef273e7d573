"""The components and the samples that a user names."""

from typing import Any

import numpy as np

from nica_mne.adapters.export import source_names
from nica_mne.adapters.recordings import Recording


def component_numbers(n_components: int, name: str, values: Any, default: Any = ()) -> list[int]:
    """Give the components that the argument ``name`` lists, by number or name, each once."""
    names, values = source_names(n_components), default if values is None else values
    if isinstance(values, slice):
        values = range(len(names))[values]
    numbers = []
    for item in values if np.iterable(values) and not isinstance(values, str) else [values]:
        number = names.index(item) if isinstance(item, str) and item in names else item
        is_number = isinstance(number, int | np.integer) and not isinstance(number, bool)
        if not is_number or not 0 <= number < len(names):
            raise ValueError(
                f"{name} must list components by number, 0 to {len(names) - 1}, or by name, "
                f"as {names[0]!r}; got {item!r}."
            )
        numbers.append(int(number))
    return list(dict.fromkeys(numbers))


def sample_span(
    recording: Recording, sfreq: float | None, start: float | None, stop: float | None
) -> slice:
    """Give the samples from ``start`` to ``stop``, each a sample or, as a float, a time."""
    if (start, stop) != (None, None) and recording.n_epochs is not None:
        raise ValueError("start and stop are for continuous data: crop or index the epochs.")
    first, last = (
        int(at) if isinstance(at, int | np.integer) else round(at * (sfreq or 1))
        for at in (start or 0, recording.n_times if stop is None else stop)
    )
    if not 0 <= first < min(last, recording.n_times):
        raise ValueError(
            f"start={start!r} and stop={stop!r} leave none of the {recording.n_times} samples. "
            "An int is a sample, and a float a time in seconds."
        )
    return slice(first, min(last, recording.n_times))
