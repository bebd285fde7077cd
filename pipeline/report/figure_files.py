"""A report's figures as files: their description in JSON, and drawings by matplotlib."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...cluster.errors import InputError
from ...stages.formats.output import Output
from .figure import Axis, Figure, Mark

DESCRIPTIONS = "figures.json"


def describe_figures(figures: Iterable[Figure]) -> str:
    """The JSON that `read_figures` reads."""

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return np.where(np.isnan(value), np.array(None), value).tolist()
        return vars(value)

    return json.dumps(list(figures), default=plain, separators=(",", ":"))


def read_figures(folder: str | Path) -> dict[str, Figure]:
    """Reads the figures of a report, and gives each `Figure` by its name.

    Args:
        folder: The --out folder of a finished run, or of `segvox evaluate`.

    Example:
        >>> read_figures("my-run")["det"].title
        'DET curves'
    """
    file = Path(folder, "figures", DESCRIPTIONS)
    if not file.is_file():
        raise InputError(f"{file} is missing; give the --out folder of a finished run or evaluate")
    try:
        return _figures_from(json.loads(file.read_bytes()))
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{file} does not describe segvox's figures. Give the --out folder of a finished run "
            "or evaluate, or run that again."
        ) from None


def _figures_from(entries: list[dict[str, Any]]) -> dict[str, Figure]:
    if not (isinstance(entries, list) and entries):
        raise TypeError("a list of figures is due")
    figures = {}
    for entry in entries:
        if not re.fullmatch(r"[\w=,.-]+", entry["name"]):
            raise ValueError("a figure's name is also that of its file")
        marks = [
            Mark(**mark | {side: np.array(mark[side], float) for side in "xy"})
            for mark in entry["marks"]
        ]
        parts = {"x": Axis(**entry["x"]), "y": Axis(**entry["y"]), "marks": marks}
        figures[entry["name"]] = Figure(**entry | parts)
    return figures


def save_figures(
    folder: Path, names: Sequence[str], suffix: str, *, overwrite: bool = False
) -> list[Path]:
    """Draws the named figures of a run (or all) with matplotlib, into files beside their SVG."""
    import matplotlib.figure

    figures = read_figures(folder)
    if unknown := [name for name in names if name not in figures]:
        raise InputError(f"{folder} has no figure {unknown[0]!r}. It has {', '.join(figures)}.")
    files = {name: f"{name}.{suffix}" for name in names or figures}
    output = Output(folder / "figures", "figures", [*files.values()], overwrite=overwrite)
    with output.replacing() as staging:
        for name, file in files.items():
            width, height = figures[name].size
            canvas = matplotlib.figure.Figure((width / 100, height / 100))
            figures[name].draw(canvas.add_axes((0, 0, 1, 1)))
            with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3
                canvas.savefig(staging / file, bbox_inches="tight", dpi=200)
    return [output.folder / file for file in files.values()]
