"""How Sphinx builds the manual, offline. The pages also read as plain Markdown in a checkout."""

import os
import re
import shutil
from pathlib import Path

from sphinx import addnodes
from sphinx_gallery.sorting import ExplicitOrder

import nica_mne
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.estimators.registry import estimator_names

HERE = Path(__file__).parent
if (real_data := HERE.parents[1] / "shared" / "data").is_dir():
    os.environ.setdefault("NICA_MNE_DATA", str(real_data))
shutil.copytree(HERE.parent / "datasets", HERE / "datasets", dirs_exist_ok=True)

project, release = "nica_mne", nica_mne.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = exclude_patterns = ["_templates"]
default_role = "py:obj"
myst_heading_anchors = 3
autodoc_member_order, autodoc_typehints = "bysource", "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme, html_title = "pydata_sphinx_theme", "nica_mne"
html_show_copyright = html_show_sourcelink = False
html_theme_options = {
    "header_links_before_dropdown": 6,
    "secondary_sidebar_items": {"*": ["page-toc"], "api/*": ["page-toc"], "tutorials/*": []},
}
html_sidebars = {"index": []}

_FIRST = [
    "from_mne",
    "rest_to_task",
    "artefacts",
    "across_people",
    "brain_states",
    "pipelines",
    "checking",
]
sphinx_gallery_conf = {
    "examples_dirs": "../tutorials",
    "gallery_dirs": "tutorials",
    "filename_pattern": r"\.py$",
    "within_subsection_order": ExplicitOrder([*(f"{name}.py" for name in _FIRST), "*"]),
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}


def _write_api() -> None:
    """List every public name, and the estimators' base classes, on the API page."""
    estimators = estimator_names()
    bases = {BaseICA, NonlinearICA}
    others = [name for name in nica_mne.__all__ if name not in [*estimators, "datasets"]]
    groups = {
        "Estimators": [f"nica_mne.{name}" for name in estimators],
        "What they share": sorted(f"{base.__module__}.{base.__name__}" for base in bases),
        "Functions": [f"nica_mne.{name}" for name in others if name[0].islower()],
        "Other classes": [f"nica_mne.{name}" for name in others if name[0].isupper()],
        "Data sets": [f"nica_mne.datasets.{name}" for name in nica_mne.datasets.__all__],
    }
    page = (
        "API\n===\n\nEvery estimator has the methods of `BaseICA`: to fit, give sources, look at "
        "components and remove them.\n"
    )
    for title, names in groups.items():
        page += f"\n{title}\n{'-' * len(title)}\n\n"
        page += ".. autosummary::\n   :toctree: .\n   :nosignatures:\n\n"
        page += "".join(f"   ~{name}\n" for name in names)
    (HERE / "api").mkdir(exist_ok=True)
    (HERE / "api" / "index.rst").write_text(page, encoding="utf-8")


def _relink(app, name, source) -> None:
    """Point links to folders beside docs/ at their pages in the manual."""
    text = re.sub(r"\]\(\.\./tutorials/(\w+)\.py\)", r"](tutorials/\1.rst)", source[0])
    text = text.replace("](../tutorials/)", "](tutorials/index.rst)").replace("](../docs/", "](../")
    source[0] = text.replace("](../datasets/)", "](data.md)").replace(
        "](../datasets/", "](datasets/"
    )


def _find_classes(app, doctree) -> None:
    """Let a docstring name a class without its module."""
    for node in doctree.findall(addnodes.pending_xref):
        if node.get("refdomain") == "py" and node["reftarget"][:1].isupper():
            node["refspecific"] = True


def setup(app) -> None:
    _write_api()
    app.connect("source-read", _relink)
    app.connect("doctree-read", _find_classes)
