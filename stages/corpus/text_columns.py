"""Gathering a column of text from chunks of a table, with each distinct cell held once."""

from collections import defaultdict
from itertools import count, takewhile

import numpy as np
import pandas as pd

from ..formats.text import composed
from .cells import FORMULA

SLOTS_A_CELL = 4  # at least, so that few cells share a slot
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


class TextColumn:
    """A column whose cells come as strings, or as UTF-8 padded to a multiple of eight bytes."""

    def __init__(self, dtype: str) -> None:
        self._seen = _SeenStrings() if dtype == "object" else _SeenBytes(dtype)
        self._chunks = [np.empty(0, np.uint8)]

    def extend(self, cells: np.ndarray) -> None:
        numbers = self._seen.numbers(cells)
        self._chunks.append(numbers.astype(np.min_scalar_type(numbers.max(initial=0))))

    def finish(self, *, verbatim: bool = False) -> pd.Categorical:
        """Returns the column, in one Unicode form unless it is wanted `verbatim`."""
        places, cells = self._seen.distinct()
        stripped = map(str.strip, cells if verbatim else map(composed, cells))
        texts = [text[1:] if "'" in text and _is_guarded(text) else text for text in stripped]
        categories = np.array(texts, object)
        if texts != cells:
            cleaned, categories = pd.factorize(categories)
            places = cleaned[places]
        places = places.astype(np.min_scalar_type(-len(texts) - 1))
        codes = np.empty(sum(map(len, self._chunks)), places.dtype)
        ends = np.cumsum([*map(len, self._chunks)])
        for numbers, own in zip(self._chunks, np.split(codes, ends[:-1]), strict=True):
            own[:] = places.take(numbers)
        return pd.Categorical.from_codes(codes, pd.Index(categories, dtype=str))


def _is_guarded(text: str) -> bool:
    return text[0] == "'" and bool(FORMULA.match(text))


class _SeenStrings:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = defaultdict(count().__next__)

    def numbers(self, cells: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(cells)
        return np.fromiter(map(self._numbers.__getitem__, distinct.tolist()), int)[codes]

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """Returns each number's place among the distinct cells, and those as they first came."""
        return np.arange(len(self._numbers)), [*self._numbers]


class _SeenBytes:
    """Numbers cells as `_SeenStrings` does, but makes no Python object for one that is known.

    A hash gives each cell a slot, which holds the number of the last cell to come there. One that
    was pushed out of its slot gets a second number, and `distinct` joins the two.
    """

    def __init__(self, dtype: str) -> None:
        self._cells, self._count = np.zeros(1, dtype), 0  # by number, with room to spare
        self._slots = np.zeros(SLOTS_A_CELL, np.int32)

    def numbers(self, cells: np.ndarray) -> np.ndarray:
        numbers = self._slots.take(self._slots_of(cells))
        is_new = numbers >= self._count
        differing = np.flatnonzero(_words(self._cells.take(numbers)) != _words(cells))
        is_new[differing // (cells.itemsize // 8)] = True
        if len(new := np.flatnonzero(is_new)):
            codes, distinct = _factorize(cells.take(new))
            numbers[new] = self._count + codes
            self._add(distinct)
        return numbers

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        places, cells = _factorize(self._cells[: self._count])
        return places, [*map(bytes.decode, cells.tolist())]

    def _add(self, cells: np.ndarray) -> None:
        first, self._count = self._count, self._count + len(cells)
        if self._count > len(self._cells):
            cells, first = np.concatenate([self._cells[:first], cells]), 0
            self._cells = np.zeros(2 << self._count.bit_length(), cells.dtype)
            self._slots = np.zeros(SLOTS_A_CELL * len(self._cells), np.int32)
        self._cells[first : self._count] = cells
        self._slots[self._slots_of(cells)] = np.arange(first, self._count)

    def _slots_of(self, cells: np.ndarray) -> np.ndarray:
        hashes = np.zeros(len(cells), np.uint64)
        for word in _words(cells).T:
            hashes ^= hashes >> 32
            hashes += word
            hashes *= MIXER
        return (hashes >> (65 - len(self._slots).bit_length())).view(np.int64)


def _words(cells: np.ndarray) -> np.ndarray:
    return cells.view(np.uint64).reshape(len(cells), cells.itemsize // 8)


def _factorize(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns codes, and the distinct cells in the order in which they first come."""
    words = _words(cells).T
    codes, distinct = pd.factorize(words[0])
    for word in takewhile(np.any, words[1:]):
        more, values = pd.factorize(word)
        codes, distinct = pd.factorize(codes * len(values) + more)
    example = np.empty(len(distinct), int)
    example[codes] = np.arange(len(codes))
    return codes, cells.take(example)
