"""What the releases from 2016 on say of each segment, in tables beside the keys."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from toolz import groupby, unique

from .files import numbered_lines, sex_of
from .nist_columns import segment_name
from .nist_release import Release

HEADINGS = {
    **dict.fromkeys(("segment", "segmentid"), "segment"),
    **dict.fromkeys(("call", "callid", "conversationid"), "call"),
    **dict.fromkeys(("subject", "subjectid", "speaker", "speakerid"), "speaker"),
    **dict.fromkeys(("sex", "gender"), "sex"),
    **dict.fromkeys(("language", "languageid", "lang"), "language"),
    **dict.fromkeys(("phoneid", "phonenumber"), "phone"),
}


class Facts(NamedTuple):
    call: str = ""
    speaker: str = ""
    sex: str = ""
    language: str = ""
    phone: str = ""


def read_metadata(release: Release) -> dict[str, Facts]:
    """Returns the facts of each segment.

    In 2016 a segment leads to its call, and that to its language and speaker.
    """
    calls, sides, speakers = (
        _by(release, name, column)
        for name, column in (("calls", "call"), ("call_sides", "call"), ("subjects", "speaker"))
    )
    metadata = {}
    for segment, (row, *_) in _by(release, ".*segment_key", "segment").items():
        for table, column in ((calls, "call"), (sides, "call"), (speakers, "speaker")):
            fitting = [
                other
                for other in table.get(row.get(column, ""), [])
                if all(row.get(name, text) == text for name, text in other.items())
            ]
            if len(fitting) == 1:
                row = fitting[0] | row
        facts = Facts(*(row.get(name, "") for name in Facts._fields))
        metadata[segment_name(segment)] = facts._replace(sex=sex_of(facts.sex))
    return metadata


def _by(release: Release, name: str, column: str) -> dict[str, list[dict[str, str]]]:
    rows = (row for path in release.named(name + r"\.tsv") for row in _rows(path) if column in row)
    return groupby(lambda row: row[column], unique(rows, key=lambda row: frozenset(row.items())))


def _rows(path: Path) -> Iterator[dict[str, str]]:
    lines = (line.split("\t" if "\t" in line else None) for _, line in numbered_lines(path))
    names = [HEADINGS.get(re.sub(r"[\W_]", "", cell.lower())) for cell in next(lines, [])]
    for cells in lines:
        yield {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
