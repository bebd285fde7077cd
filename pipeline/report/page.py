"""The report as a list of sections, and writing it as one self-contained page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ...stages.formats.output import created
from .figure import Figure
from .figure_files import DESCRIPTIONS, describe_figures
from .svg import render

MOST_ROWS = 1000
REPORT_FILES = ("results.tsv", "comparisons.tsv", "report.html", f"figures/{DESCRIPTIONS}")


@dataclass(frozen=True)
class Listing:
    caption: str
    rows: Sequence[Sequence[str]]  # the first is the header


@dataclass(frozen=True)
class Verbatim:
    caption: str
    text: str


Content = str | Listing | Verbatim | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Content]  # a section without any is left out
    folded: Sequence[Content] = ()  # shown on a click


def write_report(
    folder: Path, title: str, sections: Sequence[Section], description: str = ""
) -> Path:
    """Writes report.html, and in figures/ each figure as SVG and all as data.

    `folder` is the one that `Output.replacing` gives.
    """
    sections = [section for section in sections if section.blocks]
    blocks = (block for section in sections for block in (*section.blocks, *section.folded))
    figures = [block for block in blocks if isinstance(block, Figure)]
    drawings = {figure.name: render(figure) for figure in figures}
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    page = template.render(
        title=title,
        description=description,
        sections=sections,
        drawings=drawings,
        kind=lambda block: type(block).__name__,
        most_rows=MOST_ROWS,
    )
    files = {f"figures/{name}.svg": drawing for name, drawing in drawings.items()}
    files |= {f"figures/{DESCRIPTIONS}": describe_figures(figures), "report.html": page}
    for name, text in files.items():
        with created(folder / name) as file:
            file.write(text.encode(errors="replace"))
    return folder / "report.html"
