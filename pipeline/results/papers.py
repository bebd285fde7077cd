"""results.tsv as a table for a paper, in LaTeX or Markdown."""

import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_type_hints

from ...cluster.errors import InputError, suggestion
from ...stages.corpus.cells import FORMULA
from .assessment import ALL, SWEPT, Result
from .summary import Rows, error_cells, number

MEASURES = {name: kind for name, kind in get_type_hints(Result).items() if kind is not str}
HEADINGS = {"actual_dcf": "actual DCF", "cllr": "Cllr", "min_cllr": "minCllr"}
LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # which a row's end would swallow
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
}


def results_table(
    folder: Path, kind: str, *, subsets: bool = False, columns: Sequence[str] = ()
) -> str:
    """Sets the folder's results as "latex" or "markdown", with more `columns` of results.tsv."""
    for column in columns:
        if column not in MEASURES:
            raise InputError(f"the results have no number {column}. {suggestion(column, MEASURES)}")
    file = folder / "results.tsv"
    if not file.is_file():
        raise InputError(f"{file} is missing; give the --out folder of a finished run or evaluate")
    try:
        with file.open(encoding="utf-8-sig", newline="") as lines:
            records = [*csv.DictReader(lines, delimiter="\t", restkey="", restval="")]
        records = [record for record in records if subsets or record["subset"] == ALL]
        names, numbers = _names(records, subsets), _numbers(records, columns)
    except (KeyError, IndexError, TypeError, ValueError, csv.Error):
        raise InputError(f"{file} is not as segvox wrote it. Run or evaluate again.") from None
    if not any(any(row) for row in numbers[1:]):
        raise InputError(f"{file} has no error rates, which need trials with both kinds of label.")
    return _latex(names, numbers) if kind == "latex" else _markdown(names, numbers)


def _names(records: list[dict[str, str]], subsets: bool) -> Rows:
    """The columns that say what a row is about. A system's name does not repeat its settings."""
    swept = [name for name in records[0] if name not in ("system", "subset", *MEASURES)]
    own = [*swept, *(["subset"] if subsets else [])]
    rows = [["system", *(name.removeprefix(SWEPT) for name in own)]]
    for record in records:
        system = record["system"].partition(",")[0] if swept else record["system"]
        rows.append([_as_given(cell) for cell in (system, *(record[name] for name in own))])
    return rows


def _as_given(cell: str) -> str:
    """Takes off the apostrophe that keeps a spreadsheet from running a cell."""
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def _numbers(records: list[dict[str, str]], columns: Sequence[str]) -> Rows:
    rows = [["EER (%)", "minDCF", *(HEADINGS.get(name, name) for name in columns)]]
    for record in records:
        values = {name: kind(record[name]) for name, kind in MEASURES.items() if record.get(name)}
        result = Result("", "", **values)
        more = (number(getattr(result, name), _decimals(name)) for name in columns)
        rows.append([*error_cells(result), *more])
    return rows


def _decimals(column: str) -> int:
    if MEASURES[column] is int:
        return 0
    return 2 if "percent" in column or column.startswith("eer") else 3


def _escaped(names: Rows, numbers: Rows, escape: Callable[[str], str]) -> Rows:
    """Joins the two halves of the table. Only the numbers need no escaping."""

    def text(cells: list[str]) -> list[str]:
        return [escape("".join(c if c.isprintable() else " " for c in cell)) for cell in cells]

    body = ([*text(left), *right] for left, right in zip(names[1:], numbers[1:], strict=True))
    return [text([*names[0], *numbers[0]]), *body]


def _latex(names: Rows, numbers: Rows) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([-,])(?=\1)", r"\1{}", text.translate(str.maketrans(LATEX)))  # ligatures

    header, *body = (" & ".join(row) + r" \\" for row in _escaped(names, numbers, escape))
    begin = rf"\begin{{tabular}}{{{'l' * len(names[0])}{'r' * len(numbers[0])}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


def _markdown(names: Rows, numbers: Rows) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~^$@:]", r"\\\g<0>", text)

    header, *body = _escaped(names, numbers, escape)
    rule = ["---"] * len(names[0]) + ["---:"] * len(numbers[0])
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
