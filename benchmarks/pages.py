"""Markdown tables, and the places in the manual where the benchmarks write them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

Rows = list[Sequence[str]]  # the first has the headings

END = "<!-- to here -->"


def markdown(rows: Rows) -> str:
    """Short rows are filled with empty cells."""
    width = len(rows[0])
    lines = ([*row, *[""] * (width - len(row))] for row in (rows[0], ["---"] * width, *rows[1:]))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def print_figures(figures: Iterable[tuple[str, str]]) -> None:
    print(markdown([("what", "figure"), *figures]))


def rewrite(page: Path, start: str, text: str) -> None:
    """Replaces what lies between the comment `start` and the next END."""
    before, rest = page.read_text("utf-8").split(start)
    _, after = rest.split(END, 1)
    page.write_text(f"{before}{start}\n\n{text}\n\n{END}{after}", "utf-8")
