"""Look for eye, heart and muscle components in a study's recordings, and pool what is found."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import mne

from nica_mne.adapters.channels import listed
from nica_mne.estimators.jobs import run_batched
from nica_mne.study.inputs import name_in_errors
from nica_mne.study.models import subject_for
from nica_mne.study.recordings import StudyRecording
from nica_mne.study.settings import Cleaning

_KINDS = {"eog": "eye", "ecg": "heart", "muscle": "muscle"}
_SPELLINGS = {**{kind: kind for kind in _KINDS}, "eye": "eog", "eyes": "eog", "heart": "ecg"}
_USUAL_NAMES = {"eog": r"[hvlr]?[-_ ]?eog", "ecg": r"e[ck]g"}
_NO_CHANNEL = {
    "eog": "There is no good EOG channel, nor Fp1 or Fp2. Name one with --eog-channels.",
    "ecg": "There is no good ECG channel, nor continuous MEG. Name a channel with --ecg-channel.",
}


def to_remove(cleaning: Cleaning) -> tuple[list[str], list[int]]:
    """Give the kinds of artefact, and the components, that ``--remove`` names."""
    kinds, numbers = set(), set()
    for word in re.findall(r"[^,\s]+", " ".join(cleaning.remove or ()).lower()):
        if found := re.fullmatch(r"(?:ica)?([0-9]+)", word):
            numbers.add(int(found[1]))
        elif word in _SPELLINGS:
            kinds.add(_SPELLINGS[word])
        elif word != "none":
            raise ValueError(
                f"--remove takes eog, ecg, muscle, none or the numbers of components; got {word!r}."
            )
    return sorted(kinds), sorted(numbers)


def check_search(cleaning: Cleaning, items: Sequence[StudyRecording]) -> None:
    """Refuse, before a fit, a search for which no recording has the channel."""
    for kind in (kind for kind in _NO_CHANNEL if kind in _required(cleaning)):
        if not any(_channels(item.open(), kind, cleaning) for item in items):
            raise ValueError(f"{_KINDS[kind].title()} components: {_lack(kind, cleaning)}")


def find_artefacts(
    model: Any, items: Sequence[StudyRecording], cleaning: Cleaning
) -> tuple[set[int], dict[int, str]]:
    """Give the components to remove, and a note on each that is or may be an artefact."""
    kinds, numbers = to_remove(cleaning)
    if beyond := [k for k in numbers if k >= model.n_components_]:
        raise ValueError(
            f"--remove names component {beyond[0]}, and the model's are 0 to "
            f"{model.n_components_ - 1}."
        )
    if cleaning.remove is None:
        kinds = _required(cleaning) if model.exclude else ["eog", "ecg"]
    bad, notes = {*numbers, *model.exclude}, defaultdict(list)
    for k in bad:
        notes[k].append("listed with --remove" if k in numbers else "excluded in the model")
    searched = run_batched(partial(_search, model, cleaning), [(item,) for item in items])
    for kind, word in _KINDS.items():
        results = {item.file: own[kind] for item, own in zip(items, searched, strict=True)}
        found = {file: own for file, own in results.items() if not isinstance(own, str)}
        if kind in kinds:
            _warn_of_misses(word, results, required=kind in _required(cleaning))
        votes, voters, unit = _votes(kind, found, model.subjects_ is not None)
        for k, count in votes.items():
            is_bad = kind in kinds and 2 * count >= voters
            bad |= {k} if is_bad else set()
            share = f" in {count} of {voters} {unit}" * (voters > 1)
            notes[k].append(f"{'detected as' if is_bad else 'possibly'} {word}{share}")
    if len(bad) == model.n_components_:
        raise ValueError("That would remove every component. Name fewer with --remove.")
    return bad, {k: "; ".join(own) for k, own in notes.items()}


def _warn_of_misses(word: str, results: dict[Any, list[int] | str], required: bool) -> None:
    """Say where a search was impossible, or that it found nothing. A required one must run."""
    failed = {file.name: own for file, own in results.items() if isinstance(own, str)}
    if failed:
        where = f" in {listed(list(failed), 3)}" * (len(failed) < len(results))
        cause = next(iter(failed.values()))
        message = f"No search for {word} components was possible{where}. {cause}"
        if required and not where:
            raise ValueError(message)
        warnings.warn(message, stacklevel=1)
    elif not any(results.values()):
        warnings.warn(f"No {word} component was found. Check the maps in the report.", stacklevel=1)


def _required(cleaning: Cleaning) -> list[str]:
    """List the kinds of artefact that the user asked for, by name or by their channels."""
    if cleaning.remove is not None:
        return to_remove(cleaning)[0]
    return ["eog"] * bool(cleaning.eog_channels) + ["ecg"] * bool(cleaning.ecg_channel)


def _search(model: Any, cleaning: Cleaning, item: StudyRecording) -> dict[str, list[int] | str]:
    """Give, for each kind of artefact, a recording's components or why it cannot be searched."""
    results: dict[str, list[int] | str] = {}
    with name_in_errors(item.file), mne.use_log_level("error"):
        inst = item.open().load_data()
        for kind in _KINDS:
            options = {"subject": subject_for(model, item)}
            try:
                if kind in _NO_CHANNEL:
                    if not (names := _channels(inst, kind, cleaning)):
                        raise ValueError(_lack(kind, cleaning))
                    options["ch_name"] = names if kind == "eog" else names[0]
                results[kind] = getattr(model, f"find_bads_{kind}")(inst, **options)[0]
            except ValueError as error:
                results[kind] = str(error)
    return results


def _channels(inst: Any, kind: str, cleaning: Cleaning) -> list[Any]:
    """Name the channels that show the eyes or the heart; None stands for the mean of the MEG."""
    if named := _named(kind, cleaning):
        own = {_plain(name): name for name in inst.ch_names}
        names = [name if name in inst.ch_names else own.get(_plain(name)) for name in named]
        return names if all(names) else []
    types = zip(inst.ch_names, inst.get_channel_types(), strict=True)
    good = {name: own for name, own in types if name not in inst.info["bads"]}
    # EDF and its relatives store no types, so there an EOG is known only by its name.
    names = [name for name, own in good.items() if own == kind]
    names = names or [name for name in good if re.match(_USUAL_NAMES[kind], _plain(name))]
    if kind == "eog":
        return names or [name for name in good if _plain(name) in ("fp1", "fp2")]
    has_meg = isinstance(inst, mne.io.BaseRaw) and {"mag", "grad"} & set(good.values())
    return names or [None] * bool(has_meg)


def _named(kind: str, cleaning: Cleaning) -> list[str]:
    return list(
        filter(None, (cleaning.eog_channels or ()) if kind == "eog" else [cleaning.ecg_channel])
    )


def _plain(name: str) -> str:
    """Spell a channel without the case, the padding and the prefix that EDF files give it."""
    return name.strip(". ").lower().removeprefix("eeg ").removesuffix("-ref")


def _lack(kind: str, cleaning: Cleaning) -> str:
    named = _named(kind, cleaning)
    return f"There is no channel {' or '.join(map(repr, named))}." if named else _NO_CHANNEL[kind]


def _votes(kind: str, found: dict[Any, Any], group: bool) -> tuple[Counter[int], int, str]:
    """Count the people, or one person's recordings, in which each component was found.

    A person counts for a component if half of their recordings do. Recordings in which the eyes
    were still, as they may be when closed, have no say about the eyes.
    """
    people: dict[Any, list[list[int]]] = defaultdict(list)
    for file, components in found.items():
        people[file.subject if group else None] += [components] * bool(components or kind != "eog")
    counts = [(Counter(k for x in own for k in x), len(own)) for own in people.values()]
    if len(counts) == 1:
        return *counts[0], "recordings"
    votes = Counter(k for own, n in counts for k, count in own.items() if 2 * count >= n)
    return votes, len(counts), "people"
