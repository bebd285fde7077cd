"""Renders a figure as SVG, which serves both inside the page and as a file."""

import base64
import io
from collections.abc import Iterator, Sequence, Sized
from html import escape

import numpy as np

from .figure import BLACK, GRID, SYMBOLS, Axis, Figure, Mark, Numbers

FONT = 12  # pixels
LINE = 17
WIDEST_TICK = 600
STYLES = {
    "line": 'fill="none" stroke="{}" stroke-width="1.6" stroke-linejoin="round"',
    "dashes": 'fill="none" stroke="{}" stroke-width="1.3" stroke-dasharray="5 3"',
    "area": 'fill="{}" fill-opacity=".35"',
    "dots": 'stroke="{}" stroke-width="7" stroke-linecap="round"',
    "specks": 'stroke="{}" stroke-width="3" stroke-linecap="round" stroke-opacity=".5"',
}


def render(figure: Figure) -> str:
    """An <svg> element whose origin is the top left corner of the plotting area."""
    width, height = figure.size
    widest = max((min(text_width(text), WIDEST_TICK) for _, text in figure.y.ticks), default=0)
    left, right = int(widest) + 12 + _room_for(figure.y.label), 24
    below = height + 8 + _room_for(figure.x.ticks) + _room_for(figure.x.label)
    legend, bottom = _legend(figure, 8 - left, width + right, below)
    outer = left + width + right, bottom + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{outer[0]}" height="{outer[1]}" '
        f'style="--width:{outer[0]}px" '  # by which the page limits how far it shrinks
        f'viewBox="{-left} -10 {outer[0]} {outer[1]}" role="img" fill="{BLACK}" '
        f'font-family="Helvetica,Arial,sans-serif" font-size="{FONT}">',
        f"<title>{escape(_printable(figure.title))}</title>",
        f'<rect x="{-left}" y="-10" width="100%" height="100%" fill="#fff"/>',
        *_axes(figure, left),
        f'<svg x="-4" y="-4" width="{width + 8}" height="{height + 8}" '  # clips the marks
        f'viewBox="-4 -4 {width + 8} {height + 8}">',
        _image(figure) if len(figure.image) else "",
        *(_mark(mark, figure) for mark in sorted(figure.marks, key=lambda mark: mark.layer)),
        "</svg>",
        '<g class="legend">',
        *legend,
        "</g>",
        "</svg>",
    ]
    return "".join(parts)


def text_width(text: str) -> float:
    """In pixels, erring on the wide side: the reader's fonts are not known."""
    ems = (1 if c in "MWmw@%" or c > "\u024f" else 0.75 if c.isupper() else 0.58 for c in text)
    return FONT * sum(ems)


def _room_for(text: Sized) -> int:
    return LINE if len(text) else 0


def _axes(figure: Figure, left: int) -> Iterator[str]:
    width, height = figure.size
    free_from = -np.inf
    for place, text in figure.x.ticks:
        x = _fractions(figure.x, [place])[0] * width
        yield f'<path d="M{x:.1f} 0v{height + 3}" stroke="{GRID}"/>'
        room = min(text_width(text), 2 * (width + 24 - x), 2 * (left + x))
        if x - room / 2 >= free_from:  # labels that would collide are left out
            yield _text(x, height + LINE, text, "middle", room)
            free_from = x + room / 2
    for place, text in figure.y.ticks:
        y = (1 - _fractions(figure.y, [place])[0]) * height
        yield f'<path d="M-3 {y:.1f}h{width + 3}" stroke="{GRID}"/>'
        yield _text(-6, y + 4, text, "end", WIDEST_TICK)
    if figure.x.ticks or figure.y.ticks:
        yield f'<rect width="{width}" height="{height}" fill="none" stroke="#999"/>'
    below = height + LINE + _room_for(figure.x.ticks)
    yield _text(width / 2, below, figure.x.label, "middle", width)
    label = _text(-height / 2, FONT + 1 - left, figure.y.label, "middle", height + 16)
    yield f'<g transform="rotate(-90)">{label}</g>'


def _legend(figure: Figure, left: int, right: int, top: int) -> tuple[list[str], int]:
    """Entries that flow in rows under the plot, and where they end."""
    parts, x, y = [], right, top
    for mark in figure.marks:
        if mark.label and mark.kind != "text":
            room = min(text_width(mark.label), right - left - 26)
            if x + 26 + room > right:
                x, y = left, y + LINE
            shape = {"area": "m0-5h20v10h-20z", "dots": "m10 0h0", "specks": "m7 0h0m6 0h0"}
            parts.append(_path(f"M{x:.0f} {y - 8}{shape.get(mark.kind, 'h20')}", mark))
            if mark.symbol:
                parts.append(_symbols([x + 10], [y - 8], mark))
            parts.append(_text(x + 25, y - 4, mark.label, "start", room))
            x += 36 + room
    return parts, y


def _mark(mark: Mark, figure: Figure) -> str:
    xs = (_fractions(figure.x, mark.x) * figure.size[0]).tolist()
    ys = ((1 - _fractions(figure.y, mark.y)) * figure.size[1]).tolist()
    if mark.kind == "text":
        return _boxed(xs[0], ys[0], mark)
    if mark.kind == "dots" and mark.symbol:
        return _symbols(xs, ys, mark)
    if mark.kind in ("dots", "specks"):
        digits = 1 if mark.kind == "dots" else 0
        points = (f"M{x:.{digits}f} {y:.{digits}f}h0" for x, y in zip(xs, ys, strict=True))
        return _path("".join(dict.fromkeys(point for point in points if "nan" not in point)), mark)
    steps, command = [], "M"
    for x, y in zip(xs, ys, strict=True):
        if x == x and y == y:
            steps.append(f"{command}{x:.1f} {y:.1f}")
        command = "L" if x == x and y == y else "M"
    return _path("".join(steps), mark)


def _symbols(xs: Sequence[float], ys: Sequence[float], mark: Mark) -> str:
    outlines = (
        "L".join(f"{x + across:.1f} {y - up:.1f}" for across, up in SYMBOLS[mark.symbol])
        for x, y in zip(xs, ys, strict=True)
        if x == x and y == y
    )
    return f'<path d="{"".join(f"M{each}z" for each in outlines)}" fill="{mark.colour}"/>'


def _boxed(x: float, y: float, mark: Mark) -> str:
    lines = mark.label.split("\n")
    width, height = max(map(text_width, lines)) + 10, len(lines) * (FONT + 2) + 8
    return (
        f'<rect x="{x - width / 2:.1f}" y="{y - height / 2:.1f}" width="{width:.1f}" '
        f'height="{height}" rx="4" fill="#fff" stroke="{mark.colour}"/>'
    ) + "".join(
        _text(x, y - height / 2 + (FONT + 2) * row + 1, line, "middle", width)
        for row, line in enumerate(lines, 1)
    )


def _image(figure: Figure) -> str:
    from PIL import Image

    png = io.BytesIO()
    Image.fromarray(np.asarray(figure.image, np.uint8)).save(png, "png")
    return (
        f'<image width="{figure.size[0]}" height="{figure.size[1]}" preserveAspectRatio="none" '
        'style="image-rendering:pixelated" '
        f'href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/>'
    )


def _path(outline: str, mark: Mark) -> str:
    return f'<path d="{outline}" {STYLES[mark.kind].format(mark.colour)}/>'


def _text(x: float, y: float, text: str, anchor: str, room: float) -> str:
    shown = escape(shorten(_printable(text), room))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{shown}</text>' if text else ""


def shorten(text: str, room: float) -> str:
    """The text, without as much of its middle as it takes to fit: names differ at their ends."""
    shown, kept = text, min(len(text) // 2, int(room) // FONT + 1)
    while text_width(shown) > room + 1e-6 and kept > 0:
        shown, kept = f"{text[:kept]}…{text[-kept:]}", kept - 1
    return shown


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "\ufffd" for c in text)  # XML has no control codes


def _fractions(axis: Axis, values: Numbers) -> np.ndarray:
    return np.clip((np.asarray(values, float) - axis.low) / (axis.high - axis.low), -99, 99)
