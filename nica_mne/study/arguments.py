"""From flags to an estimator, and from an estimator back to its flags."""

import inspect
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import nica_mne
from nica_mne.embeddings.band_power import BandPower
from nica_mne.embeddings.delays import Delays
from nica_mne.estimators.registry import estimator_class, estimator_names
from nica_mne.study.settings import Method, flag, read_band

_SET_ELSEWHERE = ("n_jobs", "sfreq")
# --method names the estimator, and --bands are those of decoding.
_RENAMED = {"method": "algorithm", "bands": "fit_bands"}
_EMBEDDINGS: dict[str, Any] = {"delays": Delays, "band-power": BandPower}
_OPTION = "embedding_"


def find_estimator(name: str) -> Any:
    """Give the estimator of this name, in any case and with or without hyphens."""
    known = {known.lower(): known for known in dir(nica_mne)} | {"hmm": "HMMNICA"}
    if (estimator := estimator_class(known.get(_key(name), ""))) is None:
        raise ValueError(f"--method must be one of {', '.join(estimator_names())}; got {name!r}.")
    return estimator


def argument_names(estimator: Any) -> dict[str, str]:
    """Give an estimator's arguments by their names on the command line."""
    names = [name for name in inspect.signature(estimator).parameters if name not in _SET_ELSEWHERE]
    names += {"aux"} & set(inspect.signature(estimator.fit).parameters)
    return {_RENAMED.get(name, name): name for name in names}


def argument_values(model: Any) -> dict[str, Any]:
    """Give a model's arguments as plain values, by their names on the command line."""
    params = model.get_params(deep=False)
    values = {name: params.get(key) for name, key in argument_names(type(model)).items()}
    if (embedding := values.get("embedding")) is not None:
        values["embedding"] = {own: word for word, own in _EMBEDDINGS.items()}[type(embedding)]
        values |= {_OPTION + name: value for name, value in asdict(embedding).items()}
    return values


def make_model(method: Method, own: Mapping[str, Any]) -> Any:
    """Make the unfitted estimator, and check its arguments. ``own`` holds any that it alone has."""
    given = {name: value for name, value in asdict(method).items() if value is not None}
    given["random_state"] = given.pop("seed")
    if given.get("n_components", 0) >= 1 and float(given["n_components"]).is_integer():
        given["n_components"] = int(given["n_components"])
    given |= own
    for name in {"fit_bands", "embedding_bands"} & set(given):
        given[name] = _edges(flag(name), given[name])
    options = {name: given.pop(name) for name in list(given) if name.startswith(_OPTION)}
    if embedding := _embedding(given.pop("embedding", "none"), options):
        given["embedding"] = embedding
    estimator = find_estimator(given.pop("method"))
    names = argument_names(estimator)
    if unknown := [name for name in given if name not in names]:
        raise ValueError(
            f"{flag(unknown[0])} is no option of this command, nor of {estimator.__name__}, which "
            f"takes {' '.join(map(flag, names))}."
        )
    model = estimator(**{names[name]: value for name, value in given.items() if name != "aux"})
    model.check_params()
    return model


def _embedding(name: str, options: Mapping[str, Any]) -> Any:
    known = {_key(word): own for word, own in _EMBEDDINGS.items()} | {"none": None}
    if _key(name) not in known:
        raise ValueError(f"--embedding must be {' or '.join(_EMBEDDINGS)}; got {name!r}.")
    kind, own = known[_key(name)], {x.removeprefix(_OPTION): value for x, value in options.items()}
    for option in own:
        takers = [x for x, y in _EMBEDDINGS.items() if option in (f.name for f in fields(y))]
        if kind not in map(_EMBEDDINGS.get, takers):
            remedy = f"needs --embedding {takers[0]}" if takers else "is no option of an embedding"
            raise ValueError(f"{flag(_OPTION + option)} {remedy}.")
    return kind and kind(**own)


def _edges(name: str, bands: Any) -> Any:
    """Read bands that are typed as their edges, or each as LOW-HIGH. A lone word stays as it is."""
    words = list(map(str, bands if isinstance(bands, list) else [bands]))
    if any("-" in word for word in words):
        lows, highs = zip(*(read_band(name, word) for word in words), strict=True)
        if lows[1:] != highs[:-1]:
            raise ValueError(f"{name} must leave no gap, as in 1-4 4-8 8-13, or 1 4 8 13.")
        return [*lows, highs[-1]]
    try:
        return list(map(float, words)) if isinstance(bands, list) else bands
    except ValueError:
        raise ValueError(f"{name} takes edges in Hz, as in 1 4 8 13; got {bands}.") from None


def _key(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
