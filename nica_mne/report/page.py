"""A section of the report. All text passes through here, and so stays text."""

from dataclasses import dataclass
from html import escape
from typing import Any

import matplotlib.pyplot as plt
import mne
import pandas as pd

_TALL_TABLE = 25


@dataclass(frozen=True)
class Section:
    """Adds items under one heading of an `mne.Report`."""

    report: mne.Report
    name: str

    def text(self, title: str, *parts: str | pd.DataFrame) -> None:
        """Add paragraphs and tables."""
        html = "".join(f"<p>{escape(x)}</p>" if isinstance(x, str) else _table(x) for x in parts)
        self.report.add_html(html, title, **self._place(title))

    def figure(self, title: str, figure: Any, caption: str) -> None:
        """Add a figure, and close it."""
        self.report.add_figure(
            figure, title, caption=caption, image_format="png", **self._place(title)
        )
        plt.close(figure)

    def _place(self, title: str) -> dict[str, Any]:
        return {"section": None if title == self.name else self.name, "tags": (self.name.lower(),)}


def facts(rows: dict[str, Any], heading: str = "") -> pd.DataFrame:
    """Tabulate named values."""
    return pd.DataFrame({"value": map(str, rows.values())}, pd.Index(rows, name=heading))


def series(items: list[Any]) -> str:
    """Join items as a sentence lists them."""
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def _table(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        html = table.reset_index().to_html(
            index=False,
            header=table.index.name != "",
            float_format=lambda value: "<0.001" if 0 < value < 0.0005 else f"{value:.3f}",
            na_rep="",
            border=0,
            justify="left",
            classes="table table-sm w-auto",
        )
    height = "max-height: 32em; " if len(table) > _TALL_TABLE else ""
    html = html.replace("<td>", '<td class="pe-4">').replace("<th>", '<th class="pe-4">')
    return f'<div class="mb-3" style="{height}overflow: auto">{html}</div>'
