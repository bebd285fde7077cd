"""A figure as plain data, which `svg.py` renders for the page and `draw` gives to matplotlib.

Importing matplotlib takes longer than a whole report may, so it is only used on request.
Marks lie on linear axes: probit and log scales are applied beforehand, and named by the ticks.
"""

import math
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under colour blindness, with two darker ones.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#7a4a12")
GREY, BLACK, GRID = "#b4b4b4", "#222222", "#e6e6e6"
# Outlines around a point, in pixels and with y upwards.
SYMBOLS = {
    "square": ((-3.5, -3.5), (3.5, -3.5), (3.5, 3.5), (-3.5, 3.5)),
    "up": ((-5, -3.5), (5, -3.5), (0, 5)),
    "diamond": ((-5, 0), (0, -5), (5, 0), (0, 5)),
    "down": ((-5, 3.5), (5, 3.5), (0, -5)),
    "star": ((-6, 0), (-2, -2), (0, -6), (2, -2), (6, 0), (2, 2), (0, 6), (-2, 2)),
    "left": ((3.5, -5), (3.5, 5), (-5, 0)),
    "hourglass": ((-4.5, -4.5), (4.5, -4.5), (-4.5, 4.5), (4.5, 4.5)),
    "right": ((-3.5, -5), (-3.5, 5), (5, 0)),
}

Numbers = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Mark:
    """Points (x, y) shown one way. NaN breaks a line; an area is the polygon through them."""

    kind: Literal["line", "dashes", "area", "dots", "specks", "text"]
    x: Numbers
    y: Numbers
    colour: str = BLACK
    label: str = ""  # for the legend, or the text itself
    symbol: str = ""  # of `SYMBOLS`: the shape of dots, and what a line has in the legend
    layer: int = 0  # higher ones lie on top


@dataclass(frozen=True)
class Figure:
    """One figure of a report, as data.

    `name` is that of its files, `x` and `y` are its axes, and `marks` hold its points. `size` is
    the width and height of the plotting area in pixels.
    """

    name: str  # of its files
    title: str
    caption: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    size: tuple[int, int] = (400, 260)  # of the plotting area, in pixels
    image: Sequence[Sequence[int]] | np.ndarray = field(default=())  # greys of 0..255, top first

    def draw(self, axes: "Axes | None" = None) -> "Axes":
        """Draws the figure with matplotlib, and returns the axes.

        Args:
            axes: The axes to draw on. By default, they are pyplot's current ones.

        Example:
            >>> import matplotlib.figure
            >>> axes = matplotlib.figure.Figure().add_subplot()
            >>> read_figures("my-run")["det"].draw(axes).get_xlabel()
            'false alarms (%)'
        """
        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.gca()
        if len(self.image):
            extent = (self.x.low, self.x.high, self.y.low, self.y.high)
            axes.imshow(self.image, "gray", vmin=0, vmax=255, extent=extent, interpolation="none")
            axes.set_aspect("auto")
        handles = [(_draw_mark(mark, axes), mark) for mark in self.marks]
        for axis, drawn in ((self.x, axes.xaxis), (self.y, axes.yaxis)):
            places, labels = [tick[0] for tick in axis.ticks], [tick[1] for tick in axis.ticks]
            drawn.set_ticks(places, labels, parse_math=False)
            drawn.set_label_text(axis.label, parse_math=False)
        axes.set_frame_on(bool(self.x.ticks or self.y.ticks))
        axes.set(xlim=(self.x.low, self.x.high), ylim=(self.y.low, self.y.high), axisbelow=True)
        if not len(self.image):
            axes.grid(color=GRID)
        if named := [(handle, mark) for handle, mark in handles if mark.label and handle]:
            legend = axes.legend([handle for handle, _ in named], [""] * len(named), fontsize=8)
            for text, (_, mark) in zip(legend.get_texts(), named, strict=True):
                text.set(text=mark.label, parse_math=False)
        return axes


def _draw_mark(mark: Mark, axes: "Axes") -> "Artist | None":
    if mark.kind == "text":
        box = {"facecolor": "white", "edgecolor": mark.colour, "boxstyle": "round"}
        style = {"ha": "center", "va": "center", "fontsize": 8, "parse_math": False}
        axes.text(mark.x[0], mark.y[0], mark.label, bbox=box, **style)
        return None
    if mark.kind == "area":
        return axes.fill(mark.x, mark.y, color=mark.colour, alpha=0.35, linewidth=0)[0]
    style = {
        "line": {"linewidth": 1.4},
        "dashes": {"linewidth": 1.2, "linestyle": "--"},
        "dots": {"linestyle": "", "marker": "o", "markersize": 4},
        "specks": {"linestyle": "", "marker": ".", "markersize": 3, "alpha": 0.5, "mew": 0},
    }[mark.kind]
    if mark.symbol:
        outline = SYMBOLS[mark.symbol]
        style |= {"marker": [*outline, outline[0]], "markersize": 6, "mew": 0}
        style |= {} if mark.kind == "dots" else {"markevery": []}  # in the legend alone
    return axes.plot(mark.x, mark.y, color=mark.colour, zorder=2 + mark.layer / 100, **style)[0]


def file_name(kind: str, *subjects: str) -> str:
    """A figure's name: safe in a path whatever its subjects are called, and distinct for each."""
    subject = "-".join(subjects)
    if re.fullmatch(r"[a-z0-9_=,.-]{1,80}", subject):
        return f"{kind}-{subject}"
    readable = re.sub(r"[^A-Za-z0-9_=,.-]+", "_", subject)[:70]
    return f"{kind}-{readable}-{zlib.crc32(ascii(subjects).encode()):08x}"


def linear_axis(label: str, *values: Numbers, whole: bool = False) -> Axis:
    """An axis that holds all the values and ends on round ticks (whole ones, if asked)."""
    finite = np.concatenate([np.ravel(part) for part in values]).astype(float)
    finite = finite[np.isfinite(finite)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    if high - low <= 1e-9 * max(abs(low), 1e-100):
        high = low + max(abs(low) / 10, 1)
    rough = (high - low) / 6
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
    if whole:
        step = max(step, 1)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [(index * step, f"{index * step:.10g}") for index in range(first, last + 1)]
    return Axis(label, first * step, last * step, ticks)


def category_axis(label: str, names: Iterable[str], *, downwards: bool = False) -> Axis:
    """An axis on which name i lies at i."""
    ticks = list(enumerate(names))
    first, last = -0.5, len(ticks) - 0.5
    return Axis(label, last, first, ticks) if downwards else Axis(label, first, last, ticks)


def segments(x: Sequence[Numbers], y: Sequence[Numbers], colour: str) -> Mark:
    """Separate straight lines, each from (x[0][i], y[0][i]) to (x[1][i], y[1][i])."""
    gaps = np.full(len(x[0]), np.nan)
    across, up = (np.column_stack([*ends, gaps]).ravel() for ends in (x, y))
    return Mark("line", across, up, colour)


def bars(edges: np.ndarray, heights: np.ndarray, colour: str, label: str = "") -> Mark:
    """A histogram's outline, filled."""
    return Mark("area", edges.repeat(2), np.pad(heights.repeat(2), 1), colour, label)
