"""Time labels: TIMIT's .PHN files, and HTK's label files and master label files."""

import re
from collections.abc import Iterable
from pathlib import PurePath, PureWindowsPath
from typing import NamedTuple

from ...cluster.errors import InputError
from .lexicon import SILENCE, SILENT_PHONES

_TIMIT_RATE = 16_000
_HTK_RATE = 10_000_000

# TIMIT tells more sounds apart than CMUdict does. A closure takes its stop's name.
_TIMIT_PHONES = {
    **{f"{stop}cl": stop for stop in "bdgptk"},
    "ax": "ah",
    "ax-h": "ah",
    "axr": "er",
    "ix": "ih",
    "ux": "uw",
    "hv": "hh",
    "dx": "d",
    "el": "l",
    "em": "m",
    "en": "n",
    "nx": "n",
    "eng": "ng",
}
_RELEASES = {f"{stop}cl": {stop} for stop in "bgpk"} | {"dcl": {"d", "jh"}, "tcl": {"t", "ch"}}


class Interval(NamedTuple):
    start: float  # seconds
    end: float
    name: str


def parse_labels(text: str, path: str, recording: str) -> list[Interval]:
    """The labels in the text of the file `path`; of a master label file, those of `recording`."""
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    if lines[0][1] == "#!MLF!#":
        lines = _entry(lines, path, recording)
    timit = PurePath(path).suffix.lower() in (".phn", ".wrd")
    intervals = []
    for number, line in lines:
        if line == "///":  # alternatives follow
            break
        if line:
            intervals.append(_interval(line, _TIMIT_RATE if timit else _HTK_RATE, path, number))
    if PurePath(path).suffix.lower() == ".phn":
        intervals = _as_cmudict(intervals)
    return [
        label._replace(name=SILENCE) if label.name.lower() in SILENT_PHONES else label
        for label in intervals
    ]


def _interval(line: str, rate: int, path: str, number: int) -> Interval:
    fields = re.match(r"([0-9]+)\s+([0-9]+)\s+(\S+)", line)
    if not fields or int(fields[2]) < int(fields[1]):
        raise InputError(
            f"{path}, line {number}: {line[:60]!r} is not a time label. "
            "Write a start, a later end and a name."
        )
    return Interval(int(fields[1]) / rate, int(fields[2]) / rate, fields[3])


def _entry(lines: list[tuple[int, str]], path: str, recording: str) -> list[tuple[int, str]]:
    """The lines under the pattern whose path has the longest end in common with the recording's."""
    wanted = PureWindowsPath(recording).with_suffix("").parts
    found = []
    for index, (_, line) in enumerate(lines):
        if len(line) > 2 and line[0] == line[-1] == '"' and wanted[-1] in line:
            parts = PureWindowsPath(line[1:-1]).with_suffix("").parts
            parts = tuple(part for part in parts if part != "*")
            if wanted[-len(parts) :] == parts:
                found.append((len(parts), index))
    if not found:
        raise InputError(f'{path} has no labels for {recording}. Add "*/{wanted[-1]}.lab" to it.')
    rest = lines[max(found)[1] + 1 :]
    return rest[: next((i for i, (_, line) in enumerate(rest) if line == "."), len(rest))]


def _as_cmudict(intervals: Iterable[Interval]) -> list[Interval]:
    folded: list[Interval] = []
    previous = ""
    for start, end, name in intervals:
        if name in _RELEASES.get(previous, ()):
            start = folded.pop().start
        if name != "q":  # a glottal stop is no phone of a dictionary
            folded.append(Interval(start, end, _TIMIT_PHONES.get(name, name)))
        previous = name
    return folded
