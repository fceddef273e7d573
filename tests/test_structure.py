"""Rules on the source that import-linter cannot state."""

import ast
import runpy
from collections import defaultdict, namedtuple
from pathlib import Path

import numpy as np
import pytest

import nica_mne as nica
from nica_mne.estimators.registry import estimator_class, estimator_names
from tests.helpers import make_raw, sources

ROOT = Path(nica.__file__).parent


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in dir(namedtuple("n", ""))


def test_no_package_uses_private_names_of_another_or_of_a_library():
    defined, used = defaultdict(set), defaultdict(set)
    for path in ROOT.rglob("*.py"):
        package = path.relative_to(ROOT).parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                    defined[package].add(name)
                case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                    defined[package].add(name)
                case ast.Attribute(attr=name):
                    used[package].add(name)
                case ast.ImportFrom(module=module, names=names):
                    if not module.startswith(f"nica_mne.{package}"):
                        imported = [*module.split("."), *(alias.name for alias in names)]
                        assert not list(filter(is_private, imported)), path
    foreign = {p: sorted(filter(is_private, names - defined[p])) for p, names in used.items()}
    assert not {package: names for package, names in foreign.items() if names}


@pytest.mark.parametrize("name", estimator_names())
def test_at_most_two_of_our_classes_lie_above_an_estimator(name):
    above = [c for c in estimator_class(name).__mro__[1:] if c.__module__.startswith("nica_mne")]
    assert len(above) <= 2, above


def test_the_manuals_toy_method_is_short_and_works(tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "development.md").read_text(encoding="utf-8")
    code = page.partition("## Adding a method")[2].split("```")[1].removeprefix("python")
    assert len(code.splitlines()) < 100
    (tmp_path / "amuse.py").write_text(code)
    raw, true = make_raw(), sources(6, 3000)
    runpy.run_path(str(tmp_path / "amuse.py"))["AMUSE"]().fit(raw).save(tmp_path / "m")
    model = nica.read_nica(tmp_path / "m")
    assert nica.mcc(model.transform(raw), true) > 0.9
    assert np.abs(model.transform(model.apply(raw, exclude=[0]))[:, 0]).max() < 1e-6
