"""The lines of a list of scores as bytes, several times as fast as Python formats them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .compile.jit import lean_helper, lean_kernel

DIGITS = 9
FORMAT = f"%.{DIGITS}g"
SMALLEST_EXPONENT = -4  # of the numbers that this format writes without one
POWERS = np.array([float(f"1e{n}") for n in range(SMALLEST_EXPONENT, DIGITS - SMALLEST_EXPONENT)])
NEAR_A_TIE = 0.5 - 1e-6  # scaling a score moves it by less than this falls short of a half
LONGEST_NUMBER = len("-1.23456789e-308")
MINUS, POINT, ZERO, TAB, NEWLINE = b"-.0\t\n"


class Texts(NamedTuple):
    """Strings of bytes end to end. Number i lies from `starts[i]` to before `starts[i + 1]`."""

    content: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> Self:
        return cls(np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)]))


def score_lines(names: Texts, sides: np.ndarray, scores: np.ndarray) -> bytes:
    r"""Gives a line of two names and a score for each trial. `sides` (2, trials) indexes `names`.

    A score is written as by `FORMAT`, and NaN as nothing.

    >>> score_lines(Texts.of([b"a", b"b"]), np.array([[0, 1], [1, 0]]), np.array([-0.25, np.nan]))
    b'a\tb\t-0.25\nb\ta\t\n'
    """
    sides, scores = np.require(sides, np.intp, ["C", "W"]), np.asarray(scores, float)
    if sides.shape != (2, len(scores)) or (sides < 0).any():
        raise ValueError(f"{len(scores)} scores need two names each")
    digits, decimals = _rounded(scores)
    others = scores[decimals < 0].tolist()
    formatted = Texts.of([b"" if each != each else (FORMAT % each).encode() for each in others])
    n_name_bytes = (names.starts[sides + 1] - names.starts[sides]).sum()
    out = np.empty(n_name_bytes + (LONGEST_NUMBER + 3) * len(scores), np.uint8)
    return out[: _write_lines(names, sides, digits, decimals, formatted, out)].tobytes()


def _rounded(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives each score's digits as an integer, and how many of them follow the point.

    That count is -1 for a score that Python must format: it needs an exponent, or is near a tie.
    """
    sizes = np.abs(scores)
    is_plain = (sizes >= POWERS[0]) & (sizes < 10 ** (DIGITS - 1))
    exponents = (sizes >= POWERS[1:, None]).sum(axis=0, dtype=np.int8)
    decimals = DIGITS - 1 - SMALLEST_EXPONENT - exponents.astype(int)
    scaled = np.where(is_plain, scores, 1) * POWERS[decimals - SMALLEST_EXPONENT]
    digits = np.rint(scaled)
    is_plain &= np.abs(scaled - digits) < NEAR_A_TIE
    return digits.astype(np.int64), np.where(is_plain, decimals, -1)


@lean_helper
def _write_text(texts: Texts, number: int, out: np.ndarray, at: int) -> int:
    start, end = texts.starts[number], texts.starts[number + 1]
    for offset in range(end - start):  # unsigned indices need no test for counting from the end
        out[np.uint64(at + offset)] = texts.content[np.uint64(start + offset)]
    return at + end - start


@lean_helper
def _write_number(digits: int, decimals: int, out: np.ndarray, at: int) -> int:
    if digits < 0:
        out[at] = MINUS
        digits, at = -digits, at + 1
    n_digits = DIGITS + 1 if digits == 10**DIGITS else DIGITS
    point = at + max(n_digits - decimals, 1)
    end = point + 1 + decimals
    left, ten = np.uint32(digits), np.uint32(10)
    for place in range(end - 1, at - 1, -1):
        if place != point:
            out[np.uint64(place)] = ZERO + left % ten
            left = np.uint32(left // ten)
    out[point] = POINT
    while out[end - 1] == ZERO:
        end -= 1
    return point if end == point + 1 else end


@lean_kernel
def _write_lines(
    names: Texts,
    sides: np.ndarray,
    digits: np.ndarray,
    decimals: np.ndarray,
    formatted: Texts,
    out: np.ndarray,
) -> int:
    at = n_formatted = 0
    for trial in range(len(digits)):
        for side in range(2):
            at = _write_text(names, sides[side, trial], out, at)
            out[at] = TAB
            at += 1
        if decimals[trial] < 0:
            at = _write_text(formatted, n_formatted, out, at)
            n_formatted += 1
        else:
            at = _write_number(digits[trial], decimals[trial], out, at)
        out[at] = NEWLINE
        at += 1
    return at
