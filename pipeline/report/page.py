"""The report as a list of sections, and writing it as one self-contained page."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ...cluster.errors import InputError
from .figure import DESCRIPTIONS, Figure, describe_figures
from .svg import render

MOST_ROWS = 1000


@dataclass(frozen=True)
class Listing:
    caption: str
    rows: Sequence[Sequence[str]]  # the first is the header


@dataclass(frozen=True)
class Verbatim:
    caption: str
    text: str


Block = str | Listing | Verbatim | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]  # a section without any is left out
    folded: Sequence[Block] = ()  # shown on a click


def figures_in(sections: Sequence[Section]) -> list[Figure]:
    blocks = (block for section in sections for block in (*section.blocks, *section.folded))
    return [block for block in blocks if isinstance(block, Figure)]


def write_report(
    folder: Path, title: str, sections: Sequence[Section], description: str = ""
) -> Path:
    """Writes report.html, and in figures/ each figure as SVG and all as data."""
    sections = [section for section in sections if section.blocks]
    figures = figures_in(sections)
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
    try:
        _write_figures(folder / "figures", drawings, describe_figures(figures))
        (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    return folder / "report.html"


def _write_figures(folder: Path, drawings: dict[str, str], descriptions: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError, json.JSONDecodeError):
        earlier = {entry["name"] for entry in json.loads((folder / DESCRIPTIONS).read_bytes())}
        for file in folder.glob("*.svg"):
            if file.stem in earlier:  # it would pass for one of this report's
                file.unlink()
    for name, drawing in drawings.items():
        (folder / f"{name}.svg").write_text(drawing, encoding="utf-8")
    (folder / DESCRIPTIONS).write_text(descriptions, encoding="utf-8")
