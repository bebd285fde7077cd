"""Reading tables as people save them: any usual separator, titles, empty rows, stray spaces."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ..formats.files import opened
from ..formats.text import composed, not_utf8
from .cells import parse_numbers
from .text_columns import TextColumn

BLANKS = r"\s+"
SEPARATORS = ("\t", ";", ",", "|", BLANKS)
HEAD_LINES = 50  # the header is looked for in these
SAMPLE_LINES = 10_000  # the columns of a list without a header are told by these
PATH_COLUMNS = ("path", "labels")  # a file system may tell Unicode forms apart
MAX_COLUMNS = 1000
CHUNK_CELLS = 1 << 17  # few enough to stay in the processor's cache

Column = np.ndarray | pd.Categorical
Namer = Callable[[list[list[str]]], Sequence[str]]


@dataclass(frozen=True)
class Table:
    """Rows indexed by their line in the file, so that any of them can be named in a message."""

    source: str
    rows: pd.DataFrame

    def where(self, line: object) -> str:
        return f"{self.source}, line {line}"


@dataclass(frozen=True)
class Shape:
    separator: str
    names: list[str]  # "" for a column without one
    lines_above: int


def read_table(
    source: str | Path,
    required: Sequence[str],
    *,
    aliases: Mapping[str, str] | None = None,
    numbers: Sequence[str] = (),
    headerless: Namer | None = None,
) -> Table:
    """Reads a file or URL whose header is the first line that names every `required` column.

    Columns are categorical text, except `numbers`, which are floats with NaN for an empty cell.
    `aliases` maps other spellings to column names. If the table may lack a header, `headerless`
    names its columns, given the cells of its first rows.
    """
    source = str(source)
    with open_text(source) as file:
        head = list(islice(file, SAMPLE_LINES))
        if any("\0" in line for line in head):
            raise not_utf8(source)
        shape = _find_shape(source, head, required, aliases or {}, headerless)
        samples = [split(line, shape.separator) for line in head[shape.lines_above : HEAD_LINES]]
        sizes = [max(map(len, cells)) for cells in zip_longest(shape.names, *samples, fillvalue="")]
        if len(sizes) > MAX_COLUMNS:
            raise InputError(f"{source} has over {MAX_COLUMNS} columns. Is a line break missing?")
        # One column to spare: pandas lets a row that is too long pass at the start of a chunk.
        kinds = {
            place: None if name in numbers else _room_for(size)
            for place, (name, size) in enumerate(zip_longest(shape.names, [*sizes, 0]))
        }
        columns = None
        while columns is None:
            columns = _read_columns(source, file, shape, kinds)
    return _assemble(source, shape, columns)


@contextmanager
def open_text(source: str | Path) -> Iterator[IO[str]]:
    """Opens a file or URL as UTF-8, and explains any failure to read it."""
    try:
        with opened(str(source)) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
            yield text
    except UnicodeDecodeError as error:
        raise not_utf8(source, error) from None


def split(line: str, separator: str) -> list[str]:
    """Returns the cells of one line."""
    if separator == BLANKS:
        line, separator = line.replace("\t", " ").strip(), " "
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell past the csv module's limit of length
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _column_names(cells: list[str], aliases: Mapping[str, str]) -> list[str]:
    names = [composed(cell.lstrip("# ").casefold()) for cell in cells]
    for index, name in enumerate(names):
        meant = aliases.get(re.sub(r"[\W_]+", "", name))
        if meant and meant not in names:
            names[index] = meant
    return names


def _find_shape(
    source: str,
    head: list[str],
    required: Sequence[str],
    aliases: Mapping[str, str],
    headerless: Namer | None,
) -> Shape:
    filled = [(number, line) for number, line in enumerate(head[:HEAD_LINES], 1) if line.strip()]
    if not filled:
        raise InputError(f"{source} is empty. It needs the columns {', '.join(required)}.")
    candidates = (
        Shape(separator, _column_names(split(line, separator), aliases), number)
        for number, line in filled
        for separator in SEPARATORS
    )
    best = Shape("\t", [], 0)
    for shape in candidates:
        if set(required) <= set(shape.names):
            return shape
        best = max(best, shape, key=lambda one: len(set(required) & set(one.names)))
    if best.names:
        raise InputError(
            f"{source}, line {best.lines_above}: the header lacks "
            f"{', '.join(repr(name) for name in required if name not in best.names)}; it has "
            f"{', '.join(map(repr, best.names))}. Add or rename the column."
        )
    rows = [(number, line) for number, line in filled if line[0] != "#"] or filled
    number, line = rows[0]

    def cells_found(separator: str) -> int:
        return sum(min(len(split(row, separator)), len(required) + 1) for _, row in rows)

    separator = max(SEPARATORS, key=cells_found)
    if headerless and len(split(line, separator)) >= len(required):
        sample = [split(composed(row), separator) for row in head[number - 1 :]]
        return Shape(separator, list(headerless(sample)), number - 1)
    raise InputError(
        f"{source}, line {number}: found {line.strip()[:80]!r} and no header. "
        f"Add a first line that names the columns: {', '.join(required)}."
    )


def _room_for(size: int) -> str:
    """Chooses a text column's dtype.

    Bytes of a fixed width are read several times faster than strings.
    """
    return f"S{size // 4 * 8 + 8}" if size <= 64 else "object"


def _read_columns(
    source: str, file: IO[str], shape: Shape, kinds: dict[int, str | None]
) -> list[Column] | None:
    """Reads the columns with the dtypes in `kinds`.

    If one proves too narrow, it is widened and None is returned.
    """
    texts = {place: TextColumn(kind) for place, kind in kinds.items() if kind}
    floats = {place: _Numbers(source, shape, place) for place, kind in kinds.items() if not kind}
    for chunk in _chunks(source, file, shape, kinds):
        for place, column in texts.items():
            cells = np.ascontiguousarray(chunk[str(place)].to_numpy())
            if (
                cells.dtype.kind == "S"
                and cells.view(np.uint8)[cells.itemsize - 1 :: cells.itemsize].any()
            ):
                kinds[place] = "object"
                return None
            column.extend(cells)
        for place, numbers in floats.items():
            numbers.extend(chunk[str(place)])
    return [
        texts.pop(place).finish(verbatim=name in PATH_COLUMNS)
        if place in texts
        else np.concatenate(floats.pop(place).chunks)
        for place, name in zip_longest(kinds, shape.names)
    ]


def _chunks(
    source: str, file: IO[str], shape: Shape, kinds: dict[int, str | None]
) -> Iterator[pd.DataFrame]:
    file.seek(0)
    for _ in range(shape.lines_above):
        file.readline()
    try:
        with pd.read_csv(
            file,
            sep=shape.separator,
            names=list(map(str, kinds)),
            dtype={str(place): kind for place, kind in kinds.items() if kind},
            keep_default_na=False,
            na_values={str(place): [""] for place, kind in kinds.items() if not kind},
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=CHUNK_CELLS // len(kinds),
        ) as chunks:
            for chunk in chunks:
                chunk.index += shape.lines_above + 1
                yield chunk
    except pd.errors.ParserError as error:
        raise InputError(_explain(source, str(error), shape)) from None


class _Numbers:
    """Gathers a column of numbers. Once a comma has been a decimal mark in it, it stays one."""

    def __init__(self, source: str, shape: Shape, place: int) -> None:
        self._source, self._name = source, shape.names[place]
        self._decimal_comma = shape.separator == ";"
        self.chunks = [np.empty(0)]

    def extend(self, cells: pd.Series) -> None:
        self.chunks.append(cells.to_numpy(float) if cells.dtype.kind in "fiu" else self._of(cells))

    def _of(self, cells: pd.Series) -> np.ndarray:
        text = cells.fillna("").astype(str).str.strip()
        values = parse_numbers(text, decimal_comma=self._decimal_comma)
        if len(bad := text[np.isnan(values) & (text != "")]):
            raise InputError(
                f"{self._source}, line {bad.index[0]}: the {self._name} {bad.iloc[0]!r} is not a "
                "plain number. Write it like 1234.5, with no unit or thousands separator."
            )
        self._decimal_comma |= "," in "".join(text.tolist())
        return values


def _explain(source: str, complaint: str, shape: Shape) -> str:
    if found := re.search(r"fields in line (\d+)", complaint):
        return _too_many_cells(source, int(found[1]) + shape.lines_above)
    if found := re.search(r"inside string starting at row (\d+)", complaint):
        return _open_quotation(source, int(found[1]) + shape.lines_above + 1)
    return f"{source} cannot be read as a table ({complaint.strip()}). Save it as TSV or CSV."


def _too_many_cells(source: str, line: int) -> str:
    return (
        f"{source}, line {line}: a cell lies in a column that has no name. Name the column, or "
        "put quotation marks around a cell that holds the separator."
    )


def _open_quotation(source: str, line: int) -> str:
    return (
        f"{source}, line {line}: a quotation mark opens a cell and is not closed in that row. "
        "Close it or remove it."
    )


def _assemble(source: str, shape: Shape, columns: list[Column]) -> Table:
    lines = _line_numbers(source, shape, columns)
    named: dict[str, Column] = {}
    filled = np.zeros(len(lines), bool)
    for place, (name, column) in enumerate(zip_longest(shape.names, columns)):
        present = column != "" if isinstance(column, pd.Categorical) else ~np.isnan(column)
        if name in named:
            raise InputError(
                f"{source}, line {shape.lines_above}: two columns are named {name!r}. "
                "Rename or remove one."
            )
        if name:
            named[name] = column
            filled |= present
        elif place > 0 and present.any():  # a nameless first column only numbers the rows
            raise InputError(_too_many_cells(source, lines[int(present.argmax())]))
    rows = pd.DataFrame(named, index=lines, copy=False)
    return Table(source, rows if filled.all() else _keep(rows, filled))


def _keep(rows: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
    rows = rows.loc[wanted]
    for name in rows.select_dtypes("category"):
        if "" in rows[name].cat.categories and not (rows[name] == "").any():
            rows[name] = rows[name].cat.set_categories(rows[name].cat.categories.drop(""))
    return rows


def _line_numbers(source: str, shape: Shape, columns: list[Column]) -> pd.Index:
    """Returns each row's line, allowing for cells of several lines.

    A cell that has swallowed other rows is refused.
    """
    first = shape.lines_above + 1
    lines = pd.RangeIndex(first, first + len(columns[0]))
    extra = np.zeros(1, int)
    for column in columns:
        if isinstance(column, pd.Categorical) and "\n" in "".join(
            texts := column.categories.tolist()
        ):
            breaks = np.array([text.count("\n") for text in texts])
            cells = np.array(
                [len(re.split(shape.separator.replace("|", r"\|"), text)) for text in texts]
            )
            if (swallowed := ((breaks > 0) & (cells >= len(shape.names)))[column.codes]).any():
                raise InputError(_open_quotation(source, lines[int(swallowed.argmax())]))
            extra = extra + breaks[column.codes]
    return pd.Index(lines + np.cumsum(extra) - extra) if extra.any() else lines
