"""Annotations that are no events: bad spans, and joins where time is broken."""

import re
from collections.abc import Iterable

import numpy as np

# MNE's EDGE; EEGLAB's boundary, also as BrainVision and mne-bids export it; ERPLAB's code for it;
# and BrainVision's marks of a pause and of a reset of the offsets.
_JOIN = re.compile(
    r"edge.*|(comment/)?boundary(/(na|-?\d+))?|-99(\.0)?|(new segment|dc correction)(/.*)?",
    re.IGNORECASE,
)


def is_bad(description: str) -> bool:
    """Tell whether an annotation marks a bad span, by MNE's rule."""
    return description.upper().startswith("BAD")


def is_join(description: str) -> bool:
    """Tell whether an annotation marks a place where two pieces of a recording meet."""
    return _JOIN.fullmatch(description.strip()) is not None


def is_mark(description: str) -> bool:
    """Tell whether an annotation marks a bad span or a join, and so is no event."""
    return is_bad(description) or is_join(description)


def is_event(descriptions: Iterable[str]) -> np.ndarray:
    """Give a mask of the annotations that are events."""
    return np.array([not is_mark(text) for text in descriptions], bool)
