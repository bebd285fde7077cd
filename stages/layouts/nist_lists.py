"""The lines of NIST's training lists, indexes and keys, whose columns change from year to year."""

import sys
from collections.abc import Callable, Container, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..corpus.cells import ANSWERS, LABELS, meaning
from . import nist_columns
from .files import Faults, numbered_lines, sex_of
from .nist_columns import fields_of, header_columns, is_condition, segment_name

LINES_TO_GUESS_FROM = 100_000  # a key may start with other conditions
SUMMED_SIDES = ("x1", "x2")  # the key of 2004 has a line for each speaker of a summed segment
SIDES = {"a": "A", "b": "B", "1": "A", "2": "B"} | dict.fromkeys(
    ("", "x", "summed", *SUMMED_SIDES), ""
)
NOT_SCORED = "NOT_SCORED"  # in place of a speaker, in 2010

Conditions = tuple[tuple[str, str], ...]  # each one's name and value


class Segment(NamedTuple):
    name: str  # in lower case, without folder or suffix
    side: str

    @property
    def utterance(self) -> str:
        return f"{self.name}_{self.side}" if self.side else self.name


NO_SEGMENT = Segment("", "")  # of a line that is about a model alone


class ListEntry(NamedTuple):
    """One model with one segment, or whichever of them the list has."""

    path: Path
    line: int
    model: str
    segment: Segment
    sex: str = ""
    label: str = ""
    speaker: str = ""
    session: str = ""
    conditions: Conditions = ()
    scored: bool = True
    summed: bool = False

    @property
    def is_answer(self) -> bool:
        return bool(
            self.model and self.segment is not NO_SEGMENT and (self.label or not self.scored)
        )

    @property
    def name(self) -> str:
        return f"{self.model} {self.segment.utterance}".strip()

    def refuse(self, faults: Faults, fault: str, cure: str) -> None:
        faults.add(self.path, self.line, self.name, fault, cure)


Guess = Callable[[list[str]], list[str] | None]  # a line's fields: their columns, if they show


@lru_cache(maxsize=1 << 16)  # so that millions of trials share their segments
def segment_of(text: str, side: str = "") -> Segment:
    """Parses `dir/abcd.sph:A` and the like."""
    own_side = text.replace("\\", "/").rpartition("/")[2].partition(":")[2]
    return Segment(segment_name(text), SIDES[(own_side or side).lower()])


def records(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yields each line's number and fields, but for a header."""
    for place, (number, line) in enumerate(numbered_lines(path)):
        fields = fields_of(line)
        if place or not header_columns(fields):
            yield number, fields


def header_of(path: Path) -> list[str]:
    return header_columns(next((fields_of(line) for _, line in numbered_lines(path)), []))


def find_columns(path: Path, named: str, guess: Guess) -> list[str]:
    """Returns the columns that the user `named`, or else the header's, or else a `guess`.

    The list is empty if none of these tells.
    """
    header = header_of(path)
    for _, fields in islice(records(path), LINES_TO_GUESS_FROM):
        if named:
            columns = nist_columns.parse_columns(named)
        elif header:
            columns = nist_columns.with_side_and_label(header, fields)
        elif not (columns := guess(fields)):
            continue
        elif "label" in columns:
            columns = nist_columns.with_others_numbered(columns)
        return nist_columns.with_common_conditions(columns, fields)
    return []


def read_entries(
    path: Path,
    columns: list[str],
    faults: Faults,
    option: str,
    *,
    whole: bool = False,
    models: Container[str] | None = None,
) -> Iterator[ListEntry]:
    """Yields the entries of all lines, or of those of some `models`, one at a time.

    If `whole`, a field past the last column is a fault, since it may be a trial.
    """
    closed = whole and not {"models", "segments"} & set(columns)
    fault = f"other fields than {','.join(columns)}"
    cure = f"If the columns are others, name them all with {option}; - skips one."
    places = {name: place for place, name in enumerate(columns) if name in nist_columns.COLUMNS}
    others = [(name, place) for place, name in enumerate(columns) if is_condition(name)]
    shared: dict[Conditions, Conditions] = {}
    for number, fields in records(path) if columns else ():
        try:
            if models is not None and "model" in places and fields[places["model"]] not in models:
                continue
            conditions = tuple((name, fields[at]) for name, at in others if at < len(fields))
            yield from _entries(
                path, number, places, fields, shared.setdefault(conditions, conditions)
            )
            if closed and len(fields) > len(columns):
                raise IndexError
        except (KeyError, IndexError):
            faults.add(path, number, " ".join(fields), fault, cure)


def _entries(
    path: Path, number: int, places: dict[str, int], fields: list[str], conditions: Conditions
) -> Iterator[ListEntry]:
    value = {name: fields[place] for name, place in places.items()}

    def several(name: str) -> list[str]:
        if name + "s" not in places:
            return value.get(name, "").split(",")
        return [each for field in fields[places[name + "s"] :] for each in field.split(",") if each]

    speaker = value.get("speaker", "")
    scored = speaker != NOT_SCORED and _word("scored", value.get("scored", "y")) == "yes"
    label = _word("label", value["label"]) if "label" in value and scored else ""
    summed = bool(speaker) and any(field.lower() in SUMMED_SIDES for field in fields[1:])
    about = _word("sex", value.get("sex", "")), label, speaker if scored else ""
    more = value.get("session", ""), conditions, scored, summed
    for model in several("model"):
        for text in several("segment"):
            segment = segment_of(text, value.get("side", "")) if text else NO_SEGMENT
            yield ListEntry(path, number, sys.intern(model), segment, *about, *more)


@lru_cache(maxsize=256)
def _word(column: str, text: str) -> str:
    if column == "sex":
        return sex_of(text)
    if (word := meaning(text, LABELS if column == "label" else ANSWERS)) is None:
        raise KeyError(text)
    return word
