"""help() is enough: every public name describes all its arguments, and the examples run."""

import doctest
import inspect
import re

import pytest

import nica_mne as nica
from nica_mne.estimators.registry import estimator_names

PUBLIC = {name: getattr(nica, name) for name in nica.__all__ if name != "datasets"}
PUBLIC |= {f"datasets.{name}": getattr(nica.datasets, name) for name in nica.datasets.__all__}
PUBLIC |= {
    f"mixings.{n}": x
    for n, x in vars(nica.datasets.mixings).items()
    if n[0] != "_" and n != "fill_doc"
}
PUBLIC = {n: x for n, x in PUBLIC.items() if getattr(x, "__module__", "").startswith("nica_mne")}


def callables(name):
    """Yield a public function, or a class with each method that the package gives it."""
    yield name, (target := PUBLIC[name])
    for member, value in inspect.getmembers(target) if inspect.isclass(target) else ():
        function = value.fget if isinstance(value, property) else value
        ours = inspect.isroutine(function) and "nica_mne" in str(
            getattr(function, "__module__", "")
        )
        if ours and not member.startswith("_"):
            yield f"{name}.{member}", value


def described(doc):
    """Name the entries of a docstring's Parameters and Attributes that have a description."""
    entries = re.findall(r"^([*\w, ]+?)(?: : .*)?\n {4}\S", doc, re.MULTILINE)
    return {name.strip("* ") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", PUBLIC)
def test_every_argument_is_described(name):
    lacking = {}
    for label, target in callables(name):
        doc = inspect.getdoc(target) or ""
        assert doc, f"{label} has no docstring"
        assert "%(" not in doc, f"{label} has text that was not filled in"
        if isinstance(target, property) or (
            inspect.isclass(target) and issubclass(target, Warning)
        ):
            continue
        arguments = {own for own in inspect.signature(target).parameters if own[0] != "_"}
        if missing := arguments - {"self"} - described(doc):
            lacking[label] = sorted(missing)
    assert not lacking


@pytest.mark.parametrize("name", estimator_names())
def test_every_estimator_has_an_example(name):
    assert "\nExamples\n" in inspect.getdoc(PUBLIC[name])


@pytest.mark.parametrize("name", [n for n, x in PUBLIC.items() if ">>>" in (x.__doc__ or "")])
def test_the_examples_run(name):
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert not doctest.DocTestRunner().run(test).failed
