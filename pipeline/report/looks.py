"""How curves are told apart: each has a colour and a symbol, and keeps them in every figure."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .figure import COLOURS, SYMBOLS, Mark, Numbers

DARK_GREY = "#555555"
SYMBOLS_ON_A_CURVE = 3


class Look(NamedTuple):
    colour: str
    symbol: str


LOOKS = tuple(map(Look, COLOURS, SYMBOLS))
Looks = Mapping[str, Look]


def in_turn(names: Iterable[str]) -> Looks:
    """Gives the first eight names a look each."""
    return dict(zip(names, LOOKS, strict=False))


def varied_first(traits: Mapping[str, Collection[Hashable]]) -> list[str]:
    """Orders names, which come best first, so that the best with each trait precedes the rest.

    Cutting that list short loses no value of a sweep while there is room for it.
    """
    seen, first, rest = set(), [], []
    for name, own in traits.items():
        (rest if seen.issuperset(own) else first).append(name)
        seen.update(own)
    return [*first, *rest]


def borrowed(groups: Mapping[str, Sequence[str]], looks: Looks) -> Looks:
    """Gives each of up to eight groups the look of its first system that has a free one.

    The others are grey, with a symbol of their own.
    """
    found: dict[str, Look] = {}
    for name, systems in groups.items():
        free = (looks[s] for s in systems if s in looks and looks[s] not in found.values())
        if look := next(free, None):
            found[name] = look
    spare = (symbol for symbol in SYMBOLS if all(symbol != own.symbol for own in found.values()))
    return {name: found.get(name) or Look(DARK_GREY, next(spare)) for name in groups}


def curve(
    x: Numbers, y: Numbers, look: Look, label: str, symbols_at: np.ndarray | None = None
) -> list[Mark]:
    """A line with its symbols, which lie on every point or at `symbols_at` (2, count).

    Earlier looks lie on top of later ones, and symbols on top of all lines.
    """
    height = len(SYMBOLS) - [*SYMBOLS].index(look.symbol)
    across, up = (x, y) if symbols_at is None else symbols_at
    return [
        Mark("line", x, y, look.colour, label, look.symbol, height),
        Mark("dots", across, up, look.colour, "", look.symbol, height + len(SYMBOLS)),
    ]


def staggered(x: np.ndarray, y: np.ndarray, look: Look) -> np.ndarray:
    """A few places along a line, which differ for each look, so that no curve hides another's."""
    steps = (np.diff(values) / (np.ptp(values) or 1) for values in (x, y))
    along = np.append(0, np.hypot(*steps).cumsum())
    offset = ([*SYMBOLS].index(look.symbol) + 0.5) / len(SYMBOLS)
    places = along[-1] * (np.arange(SYMBOLS_ON_A_CURVE) + offset) / SYMBOLS_ON_A_CURVE
    return np.array([np.interp(places, along, x), np.interp(places, along, y)])
