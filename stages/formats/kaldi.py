"""Kaldi's archives (ark) of matrices or vectors, and the lists (scp) that point into them."""

import re
from collections.abc import Iterable, Iterator
from os.path import isfile
from pathlib import Path

import numpy as np

from ...cluster.errors import InputError
from .files import FormatError, file_of, is_url, opened, parts_of_place, size_of
from .kaldi_values import BINARY_MARK, binary_value, read_binary_mark, read_token, read_value
from .output import created
from .text import read_lines

_RANGE = re.compile(r"([0-9]{1,9}):([0-9]{1,9})")
ROW_OVERSHOOT = 3  # Kaldi lets a range of rows end this far past the matrix


def read_array(place: str) -> np.ndarray:
    """Reads the matrix or vector at a place such as `feats.ark:1234` or `feats.ark:1234[0:99]`."""
    parts = parts_of_place(place)
    with opened(parts["file"]) as file:
        if (offset := int(parts["offset"] or 0)) >= size_of(file):
            raise FormatError(f"is cut short: it ends before byte {offset}; copy it again")
        file.seek(offset)
        values = read_value(file, read_binary_mark(file))
        return values if parts["ranges"] is None else _cut(values, parts["ranges"])


def read_ark(path: str) -> Iterator[tuple[str, np.ndarray]]:
    with opened(path) as file:
        while key := read_token(file):
            try:
                yield key, read_value(file, read_binary_mark(file))
            except FormatError as error:
                raise FormatError(f"at {key[:80]!r}: {error}") from None


def read_scp(path: str) -> dict[str, str]:
    """Returns the place of each key in an scp file. Commands are refused."""
    places = {}
    for number, line in enumerate(read_lines(path), 1):
        if not (fields := line.strip().split(maxsplit=1)):
            continue
        if len(fields) < 2 or "\0" in line:
            raise InputError(f"{path}, line {number}: a key and a place such as a.ark:12 are due")
        if fields[1].endswith("|") or fields[1].startswith("|") or fields[1] == "-":
            raise InputError(
                f"{path}, line {number}: is a command, and segvox runs none from a data file; "
                "write the result to an archive with Kaldi's copy-feats or copy-vector"
            )
        if fields[0] in places:
            raise InputError(f"{path}: has the key {fields[0]!r} twice; remove one")
        places[fields[0]] = locate(fields[1], path)
    return places


def write_ark(
    ark: Path, scp: Path, items: Iterable[tuple[str, np.ndarray]], *, listed_as: Path | None = None
) -> None:
    """Writes matrices or vectors as binary float32, and a list of them sorted as Kaldi wants.

    `listed_as` is where the archive will be, if it is to be moved.
    """
    lines, place = [], (listed_as or ark).absolute()
    with created(ark) as file:
        for key, values in items:
            file.write(checked_key(key).encode() + b" ")
            lines.append(f"{key} {place}:{file.tell()}\n".encode())
            file.write(BINARY_MARK + binary_value(values))
    with created(scp) as file:
        file.writelines(sorted(lines))


def checked_key(key: str) -> str:
    if not re.fullmatch(r"[^\s\x00-\x1f]+", key):
        raise InputError(f"the id {key!r} cannot be written in a format that splits at blanks")
    return key


def locate(place: str, scp: str) -> str:
    """Resolves a path from where Kaldi may have run: here, or a folder that holds the list."""
    name = file_of(place)
    if is_url(name) or is_url(scp) or Path(name).is_absolute():
        return place
    for folder in (Path.cwd(), *Path(scp).absolute().parents):
        if isfile(folder / name):  # noqa: PTH113 (Path.is_file raises for a name too long)
            return f"{folder / name}{place[len(name) :]}"
    return place


def _cut(values: np.ndarray, ranges: str) -> np.ndarray:
    """Takes the rows and columns in Kaldi's ranges, which include both ends."""
    for axis, text in enumerate(ranges.split(",")):
        if text == ":":
            continue
        if not (match := _RANGE.fullmatch(text)) or axis >= values.ndim:
            raise FormatError(f"[{ranges}] is not a range such as [0:99] or [0:99,0:12]")
        first, last, size = int(match[1]), int(match[2]), values.shape[axis]
        if first > last or first >= size or last >= size + (0 if axis else ROW_OVERSHOOT):
            raise FormatError(f"the range [{ranges}] is outside an array of shape {values.shape}")
        values = values.take(np.arange(first, min(last + 1, size)), axis)
    return values
