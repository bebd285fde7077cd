"""Switchboard-1, -2 and Cellular. A speaker is a caller in the tables, not a side of a call."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...cluster.errors import InputError, some_of
from ..corpus.tables import split
from .files import Faults, audio_among, numbered_lines, sex_of, walk
from .source import Options, Row, Source

CALL_TABLES = ("call_con_tab.csv", "swb_callstats.tbl", "callstat.tbl")
FIRST_CALL_OF_PHASE_3 = 30_000
COPIED_SIDES = {(3243, "B"): "a copy of side A, by the LDC's notes"}
PHONE_NOTE = (
    "A caller often uses one telephone, which makes a target trial easier. Results will also be\n"
    "split by whether the test is from the enrolment's number (same.phone)."
)


class CallSide(NamedTuple):
    call: int
    channel: str
    caller: str
    sex: str
    phone: str = ""


def read(folder: Path, role: str, options: Options) -> Source:
    files = walk(folder)
    audio, left_out = audio_among(files)
    sides = _sides(walk(options.tables) if options.tables else files, options.tables or folder)
    rows, heard = [], {}
    for file in audio:
        call = _call_number(file.stem)
        if call not in sides:
            left_out.append((str(file), "not in the call tables"))
        elif heard.setdefault(call, file) is not file:
            left_out.append((str(file), "a second copy of a call"))
        else:
            for side in sides[call].values():
                row = _row(file, side)
                if why := COPIED_SIDES.get((call, side.channel)):
                    left_out.append((row.utterance, why))
                else:
                    rows.append(row)
    if not rows:
        raise InputError(
            f"{folder} has no audio of the calls in its tables ({some_of(list(sides), 3)}). "
            "Give the folder that holds all the discs, with files such as sw02001.sph."
        )
    left_out += [
        (f"call {call}", "in the tables, with no audio") for call in sides if call not in heard
    ]
    notes = [PHONE_NOTE] if role != "background" and any(row.phone for row in rows) else []
    return Source(rows, "each call", left_out=left_out, notes=notes, enrol_sessions=1)


def _row(file: Path, side: CallSide) -> Row:
    row = Row(f"{file.stem}-{side.channel}", str(file), side.caller, str(side.call))
    return row._replace(sex=side.sex, channel=side.channel, phone=side.phone)


def _call_number(name: str) -> int | None:
    found = re.fullmatch(r"(?:sw_?)?([0-9]{1,9})(?:\.\w+)?", name, re.IGNORECASE)
    return int(found[1]) if found else None


def _sides(files: list[Path], folder: Path) -> dict[int, dict[str, CallSide]]:
    tables = [file for file in files if file.name.lower() in CALL_TABLES]
    if not tables:
        raise InputError(
            f"{folder} has none of {some_of(CALL_TABLES)}, which say who speaks in each call. "
            "They come with the corpus's documentation: give their folder with --tables."
        )
    faults, sides = Faults(), defaultdict(dict)
    for table in tables:
        beside = {file.name.lower(): file for file in files if file.parent == table.parent}
        reader = _first_release if table.name.lower() == CALL_TABLES[0] else _later_release
        for number, side in reader(table, beside, faults):
            if sides[side.call].setdefault(side.channel, side).caller != side.caller:
                cure = "Keep one line for each side of a call."
                faults.add(table, number, f"call {side.call}", "a second caller for a side", cure)
    faults.raise_any()
    return dict(sides)


def _records(path: Path | None) -> list[tuple[int, list[str]]]:
    """Reads a table's rows.

    Its header and the further lines of a remark start with no number, and are skipped.
    """
    lines = ((number, split(line, ",")) for number, line in numbered_lines(path)) if path else ()
    return [(number, cells) for number, cells in lines if _call_number(cells[0]) is not None]


def _first_release(
    table: Path, beside: dict[str, Path], faults: Faults
) -> Iterator[tuple[int, CallSide]]:
    callers = _records(beside.get("caller_tab.csv"))
    sexes = {cells[0]: sex_of(cells[3]) for _, cells in callers if len(cells) > 3}
    for number, cells in _records(table):
        if len(cells) > 2 and cells[1].upper() in ("A", "B") and cells[2]:
            call = _call_number(cells[0]) or 0
            phone = cells[3] if len(cells) > 3 and re.search("[1-9]", cells[3]) else ""
            yield number, CallSide(call, cells[1].upper(), cells[2], sexes.get(cells[2], ""), phone)
        else:
            cure = 'A line starts: conversation, "A" or "B", caller.'
            faults.add(table, number, ", ".join(cells), "no side and caller", cure)


def _later_release(
    table: Path, beside: dict[str, Path], faults: Faults
) -> Iterator[tuple[int, CallSide]]:
    """Reads a table with a line for each call.

    The releases differ in their columns, which the sexes give away.
    """
    records = _records(table)
    if not records:
        return
    calls = [_call_number(cells[0]) or 0 for _, cells in records]
    rows = [cells for _, cells in records]
    sex = max((3, 4, 5), key=lambda at: sum(len(_sexes(cells[at : at + 2])) for cells in rows))
    caller = 1 if sex == 3 else 2
    if sex == 5 and min(calls) >= FIRST_CALL_OF_PHASE_3:
        caller = 3
    # Phase 2 names the files in another table, which has the same order and a line for each side.
    names = _records(beside.get("callinfo.tbl")) if sex == 4 else []
    if len(names) == 2 * len(records):
        calls = [_call_number(cells[0]) or 0 for _, cells in names[::2]]
    for call, (number, cells) in zip(calls, records, strict=True):
        if len(cells) < sex + 2 or not all(map(str.isdigit, cells[caller : caller + 2])):
            cure = f"Columns {caller + 1} and {caller + 2} must hold the callers' numbers."
            faults.add(table, number, ",".join(cells), "no two callers", cure)
            continue
        for offset, channel in enumerate("AB"):
            own_sex = sex_of(cells[sex + offset])
            yield number, CallSide(call, channel, cells[caller + offset], own_sex)


def _sexes(cells: list[str]) -> list[str]:
    return list(filter(sex_of, cells))
