"""An experiment's report as Markdown."""

from collections.abc import Mapping
from typing import Any

MARK = "<!-- written by leakwise reproduce -->"
_COLUMNS = (
    "variant",
    "parameters",
    "multiplications",
    "paper, %",
    "random split of windows, %",
    "{left_out} left out, %",
    "difference from {reference}",
    "AUC by recording, {left_out} left out",
)


def markdown(report: Mapping[str, Any]) -> str:
    """The table, under the words that say how it was measured."""
    lines = [f"## {report['name']}: {report['title']}", "", report["method_text"], *report["notes"], ""]
    return "\n".join([*lines, table(report), ""])


def table(report: Mapping[str, Any]) -> str:
    header = [column.format(left_out=report["left_out"], reference=report["reference"]) for column in _COLUMNS]
    rows = [header, ["---"] + ["---:"] * (len(header) - 1), *map(_cells, report["rows"])]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in rows)


def _cells(row: Mapping[str, Any]) -> list[str]:
    return [
        row["label"],
        "-" if row["parameters"] is None else f"{row['parameters']:,}",
        "-" if row["multiplications"] is None else f"{row['multiplications'] / 1e6:.2f} M",
        "-" if row["paper_accuracy"] is None else f"{row['paper_accuracy']:.2f}",
        _shown(row["random_windows"]["accuracy"], 100, ".1f"),
        _shown(row["left_out"]["accuracy"], 100, ".1f"),
        "-" if row["is_reference"] else _shown(row["left_out"]["accuracy_over_reference"], 100, "+.1f"),
        _shown(row["left_out"]["recording_auc"], 1, ".2f"),
    ]


def _shown(figure: Mapping[str, float | None], scale: float, form: str) -> str:
    value, low, high = figure["value"], figure["low"], figure["high"]
    if value is None:
        return "-"
    if low is None or high is None:
        return f"{value * scale:{form}}"
    return f"{value * scale:{form}} ({low * scale:{form}} to {high * scale:{form}})"
