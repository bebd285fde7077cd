"""What each column of a NIST list holds: by the user's names, a header, or the fields' look."""

import re
from collections.abc import Container
from itertools import takewhile

from ...cluster.errors import InputError, some_of
from .files import AUDIO_SUFFIXES, sex_of

# Any other name, but for "-", is that of a condition.
COLUMNS = (
    *("model", "models", "segment", "segments", "side", "sex", "label", "speaker", "session"),
    "scored",
)
HEADINGS = {name: name for name in COLUMNS} | {
    **dict.fromkeys(("modelid", "targetid"), "model"),
    **dict.fromkeys(("segmentid", "test", "testsegment"), "segment"),
    **dict.fromkeys(("targettype", "trialtype", "answer", "target"), "label"),
    **dict.fromkeys(("speakerid", "subjectid", "pin"), "speaker"),
    "channel": "side",
    "gender": "sex",
    "isscored": "scored",
}
NAMED_CONDITION = r"language|condition\w*"
PLAIN_LABELS = ("target", "nontarget", "non-target", "tgt", "imp", "impostor")
CONDITIONS_OF_2008, CONDITIONS_OF_2010 = 8, 9


def parse_columns(text: str) -> list[str]:
    """Parses the user's columns. `segment,-,speaker` and `segment=1,speaker=3` say the same."""
    places = {}
    for place, item in enumerate(re.split(r"[,\s]+", text.strip().lower()), 1):
        name, _, number = item.partition("=")
        known = name in (*COLUMNS, "-") or re.fullmatch(NAMED_CONDITION, name)
        if not known or not re.fullmatch(r"([1-9]\d?)?", number):
            raise InputError(
                f"{item!r} in {text!r} is no column. Name them in order, with - for one to skip, "
                f"or like segment=1,speaker=6. The names are {some_of(COLUMNS, len(COLUMNS))}, "
                "language, and any that starts with condition."
            )
        places[int(number or place)] = name
    return [places.get(place, "-") for place in range(1, max(places) + 1)]


def fields_of(line: str) -> list[str]:
    """Splits a line at its commas, or else at its blanks: then commas join a model's segments."""
    if "\t" not in line and "," in line and not re.search(r"[^,\s]\s+[^,\s]", line.split(",")[0]):
        return [field.strip(' "') for field in line.split(",")]
    return re.sub(r"\s*,\s*", ",", line).split() if "," in line else line.split()


def segment_name(text: str) -> str:
    """Returns the bare name, in lower case, from `dir/ABCD.sph:A` and the like."""
    name = text.lower().replace("\\", "/").rpartition("/")[2].partition(":")[0]
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in AUDIO_SUFFIXES else name


def header_columns(fields: list[str]) -> list[str]:
    """Returns the columns that a header names, or none if the line is no header."""
    columns: list[str] = []
    for field in fields:
        own = f"condition{field}" if field.isdigit() else field.lower()
        name = HEADINGS.get(re.sub(r"[\W_]", "", own), own)
        columns.append(name if name and name not in columns else "-")
    return columns if len(set(columns) & set(COLUMNS)) > 1 else []


def with_common_conditions(columns: list[str], fields: list[str]) -> list[str]:
    """Names the Y or N columns after the label: the evaluation plan's common conditions.

    2008 has eight. 2010 has nine, and before them whether the trial is scored.
    """
    if "label" not in columns:
        return columns
    start = columns.index("label") + 1
    flags = len(list(takewhile(lambda field: field.upper() in ("Y", "N"), fields[start:])))
    if flags > CONDITIONS_OF_2010:
        names = ["scored", *_numbered_conditions(CONDITIONS_OF_2010)]
    elif flags >= CONDITIONS_OF_2008:
        names = _numbered_conditions(flags)
    else:
        return columns
    end = start + len(names)
    if any(name in COLUMNS and name not in names for name in columns[start:end]):
        return columns
    return [*columns[:start], *names, *columns[end:]]


def _numbered_conditions(count: int) -> list[str]:
    return [f"condition{number}" for number in range(1, count + 1)]


def with_others_numbered(columns: list[str]) -> list[str]:
    """Numbers the unexplained columns of a key without a header, which may be conditions."""
    return [f"column{place}" if name == "-" else name for place, name in enumerate(columns, 1)]


def is_condition(name: str) -> bool:
    return name != "-" and name not in COLUMNS


def training_columns(fields: list[str]) -> list[str]:
    return ["model", "sex", "segments"] if _has_sex(fields) else ["model", "segments"]


def model_key_columns(fields: list[str]) -> list[str]:
    """Guesses the columns of a key of models.

    In 2008 the sex and the segments come before the speaker; in 2010 nothing does.
    """
    if not _has_sex(fields):
        return ["model", "speaker"]
    more_segments = list(takewhile(lambda field: ":" in field, fields[3:]))
    return ["model", "sex", "-", *["-"] * len(more_segments), "speaker"]


def trial_columns(fields: list[str], models: Container[str]) -> list[str]:
    """Guesses the columns of an index, or of a key that is used as one.

    Up to 2003 a line is a segment and its models.
    """
    sex = ["sex"] if _has_sex(fields) else []
    rest = fields[1 + len(sex) :]
    model_first = fields[0] in models or (sex and (len(rest) == 1 or _is_side(rest[1])))
    if not model_first or all(field in models for field in rest):
        return ["segment", *sex, "models"]
    columns = ["model", *sex, "segment"]
    return with_side_and_label(columns + ["-"] * (len(fields) - len(columns)), fields)


def key_columns(
    fields: list[str], models: Container[str], segments: Container[str]
) -> list[str] | None:
    """Guesses the columns of a key of trials by a model, a segment and a label in plain words."""
    if not any(field in models for field in fields):
        return None
    columns = ["-"] * len(fields)
    for place, field in enumerate(fields):
        if "model" not in columns and field in models:
            columns[place] = "model"
        elif "segment" not in columns and segment_name(field) in segments:
            columns[place] = "segment"
    columns = with_side_and_label(columns, fields)
    return columns if {"model", "segment", "label"} <= set(columns) else None


def with_side_and_label(columns: list[str], fields: list[str]) -> list[str]:
    columns = list(columns)
    for place, field in enumerate(fields[: len(columns)]):
        name = "side" if _is_side(field) else "label" if field.lower() in PLAIN_LABELS else "-"
        if name != "-" and columns[place] not in COLUMNS and name not in columns:
            columns[place] = name
    return columns


def _has_sex(fields: list[str]) -> bool:
    return len(fields) > 2 and bool(sex_of(fields[1]))


def _is_side(field: str) -> bool:
    return field.lower() in ("a", "b")
