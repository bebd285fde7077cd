"""The lines of NIST's training lists, indexes and keys, whose columns change from year to year."""

import re
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import NamedTuple

from ...cluster.errors import InputError
from ..corpus.cells import LABELS, meaning
from .files import AUDIO_SUFFIXES, Faults, listed, numbered_lines, sex_of

COLUMNS = ("model", "models", "segment", "segments", "side", "sex", "label", "speaker", "session")
HEADINGS = {name: name for name in COLUMNS} | {
    **dict.fromkeys(("modelid", "targetid"), "model"),
    **dict.fromkeys(("segmentid", "test", "testsegment"), "segment"),
    **dict.fromkeys(("targettype", "trialtype", "answer"), "label"),
    **dict.fromkeys(("speakerid", "subjectid", "pin"), "speaker"),
    "channel": "side",
    "gender": "sex",
}
PLAIN_LABELS = ("target", "nontarget", "non-target", "tgt", "imp", "impostor")
LINES_TO_GUESS_FROM = 100_000  # a key may start with other conditions
SIDES = {"a": "A", "b": "B", "1": "A", "2": "B", "": "", "x": ""}


class Segment(NamedTuple):
    name: str  # in lower case, without folder or suffix
    side: str

    @property
    def utterance(self) -> str:
        return f"{self.name}_{self.side}" if self.side else self.name


class Entry(NamedTuple):
    """One model with one segment, or whichever of them the list has."""

    path: Path
    line: int
    model: str
    segment: Segment | None
    sex: str
    label: str
    speaker: str
    session: str

    @property
    def is_answer(self) -> bool:
        return bool(self.model and self.segment and self.label)

    def refuse(self, faults: Faults, fault: str, cure: str) -> None:
        found = f"{self.model} {self.segment.utterance if self.segment else ''}".strip()
        faults.add(self.path, self.line, found, fault, cure)


Guess = Callable[[list[str]], list[str] | None]  # a line's fields: their columns, if they show


def parse_columns(text: str) -> list[str]:
    """`segment,-,speaker` and `segment=1,speaker=3` say the same."""
    places = {}
    for place, item in enumerate(re.split(r"[,\s]+", text.strip().lower()), 1):
        name, _, number = item.partition("=")
        if name not in (*COLUMNS, "-") or not re.fullmatch(r"([1-9]\d?)?", number):
            raise InputError(
                f"{item!r} in {text!r} is no column. Name them in order, with - for one to skip, "
                f"or like segment=1,speaker=6. The names are {listed(COLUMNS, len(COLUMNS))}."
            )
        places[int(number or place)] = name
    return [places.get(place, "-") for place in range(1, max(places) + 1)]


def segment_of(text: str, side: str = "") -> Segment:
    """From `dir/abcd.sph:A` and the like."""
    name, _, own_side = text.lower().replace("\\", "/").rpartition("/")[2].partition(":")
    stem, dot, suffix = name.rpartition(".")
    return Segment(
        stem if dot + suffix in AUDIO_SUFFIXES else name, SIDES[own_side or side.lower()]
    )


def read_entries(
    path: Path, named: str, guess: Guess, faults: Faults, option: str, *, whole: bool = False
) -> list[Entry]:
    """By the columns that the user `named`, the header or a `guess`; none if none of these tells.

    If `whole`, a field past the last column is a fault, since it may be a trial.
    """
    lines = [(number, _fields(line)) for number, line in numbered_lines(path)]
    if header := _header(lines[0][1] if lines else []):
        del lines[0]
    guesses = filter(None, (guess(fields) for _, fields in lines[:LINES_TO_GUESS_FROM]))
    columns = parse_columns(named) if named else header or next(guesses, [])
    closed = whole and not {"models", "segments"} & set(columns)
    fault = f"other fields than {','.join(columns)}"
    cure = f"If the columns are others, name them all with {option}; - skips one."
    entries = []
    for number, fields in lines if columns else ():
        try:
            entries += _entries(path, number, columns, fields)
            if closed and len(fields) > len(columns):
                raise IndexError
        except (KeyError, IndexError):
            faults.add(path, number, " ".join(fields), fault, cure)
    return entries


def _header(fields: list[str]) -> list[str]:
    names = [HEADINGS.get(re.sub(r"[\W_]", "", field.lower()), "-") for field in fields]
    return names if len(set(names) - {"-"}) > 1 else []


def _fields(line: str) -> list[str]:
    """Commas part the fields, unless blanks do: then they join a model's segments."""
    if "\t" not in line and "," in line and not re.search(r"[^,\s]\s+[^,\s]", line.split(",")[0]):
        return [field.strip(' "') for field in line.split(",")]
    return re.sub(r"\s*,\s*", ",", line).split()


def _entries(path: Path, number: int, columns: list[str], fields: list[str]) -> Iterator[Entry]:
    value = {name: fields[place] for place, name in enumerate(columns) if name != "-"}

    def several(name: str) -> list[str]:
        rest = fields[columns.index(name + "s") :] if name + "s" in value else [value.get(name, "")]
        return [
            each for field in rest for each in field.split(",") if each or name + "s" not in value
        ]

    label = meaning(value["label"], LABELS) if "label" in value else ""
    if label is None:
        raise KeyError(value["label"])
    about = sex_of(value.get("sex", "")), label, value.get("speaker", ""), value.get("session", "")
    for model in several("model"):
        for text in several("segment"):
            segment = segment_of(text, value.get("side", "")) if text else None
            yield Entry(path, number, model, segment, *about)


def training_columns(fields: list[str]) -> list[str]:
    return ["model", "sex", "segments"] if _has_sex(fields) else ["model", "segments"]


def trial_columns(fields: list[str], models: Container[str]) -> list[str]:
    """An index, or a key that is used as one. Up to 2003 a line is a segment and its models."""
    sex = ["sex"] if _has_sex(fields) else []
    rest = fields[1 + len(sex) :]
    model_first = fields[0] in models or (sex and (len(rest) == 1 or _is_side(rest[1])))
    if not model_first or all(field in models for field in rest):
        return ["segment", *sex, "models"]
    columns = ["model", *sex, "segment"]
    return _with_side_and_label(columns + ["-"] * (len(fields) - len(columns)), fields)


def key_columns(
    fields: list[str], models: Container[str], segments: Container[str]
) -> list[str] | None:
    """A key of trials shows its columns by a model, a segment and a label in plain words."""
    columns = ["-"] * len(fields)
    for place, field in enumerate(fields):
        if "model" not in columns and field in models:
            columns[place] = "model"
        elif "segment" not in columns and segment_of(field.partition(":")[0]).name in segments:
            columns[place] = "segment"
    columns = _with_side_and_label(columns, fields)
    return columns if {"model", "segment", "label"} <= set(columns) else None


def _with_side_and_label(columns: list[str], fields: list[str]) -> list[str]:
    for place, field in enumerate(fields):
        name = "side" if _is_side(field) else "label" if field.lower() in PLAIN_LABELS else "-"
        if columns[place] == "-" and name not in columns:
            columns[place] = name
    return columns


def _has_sex(fields: list[str]) -> bool:
    return len(fields) > 2 and bool(sex_of(fields[1]))


def _is_side(field: str) -> bool:
    return field.lower() in ("a", "b")
