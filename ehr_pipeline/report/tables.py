"""Tables: their rows, and their values as CSV at full precision, as LaTeX, and as text for people."""

import math
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.report.files import write_csv
from ehr_pipeline.study.scoresheet import ReportTable, Row

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)
_MONEY = ("usd", "usd_per_cell", "judge_usd")


def aggregated(cells: pl.DataFrame, by: Sequence[str], /, *columns: pl.Expr, **named: pl.Expr) -> list[Row]:
    """A row for each group of cells, in sorted order."""
    return cells.group_by(by).agg(*columns, **named).sort(by).to_dicts()


def on_page(value: object, column: str) -> str:
    """A value as the page shows it, where money has its sign and a suite without tiers has none."""
    if column in _MONEY and isinstance(value, int | float):
        return dollars(value)
    if column == "tier" and str(value) == str(NO_TIER):
        return "none"
    if type(value) is int:
        return f"{value:,}"
    return "–" if value is None else shown(value)


def shown(value: object) -> str:
    """A value as text for people, with a fraction rounded to three places."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.1e}" if 1e-300 < abs(value) < 0.001 else f"{value + 0.0:.3f}"
    return str(value)


def dollars(amount: float) -> str:
    """An amount to the cent or, if it is under ten cents, to two significant digits."""
    if amount >= 0.1 or amount <= 0:
        return f"${amount:,.2f}"
    return f"${amount:.{1 - math.floor(math.log10(amount))}f}"


def percent(share: float) -> str:
    """A share as a whole percentage, unless that would pass a few cases off as none, or most as all."""
    gap = min(share, 1 - share)
    decimals = -math.floor(math.log10(100 * gap)) if 1e-9 < gap < 0.01 else 0
    return f"{share:.{decimals}%}"


def and_list(names: list[str]) -> str:
    """The names as in a sentence: a, b and c."""
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def save(table: ReportTable, folder: Path, prefix: str) -> None:
    """Write a table into the folder as CSV and as LaTeX, if it has rows."""
    if not table.rows:
        return
    frame, name = table.frame, prefix + table.name
    write_csv(frame, folder / f"{name}.csv")
    header, *rows = (
        " & ".join(shown(value).translate(_LATEX) for value in row) + r" \\" for row in (frame.columns, *frame.rows())
    )
    alignment = "".join("r" if kind.is_numeric() else "l" for kind in frame.dtypes)
    latex = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    (folder / f"{name}.tex").write_text("\n".join(latex) + "\n", encoding="utf-8")
