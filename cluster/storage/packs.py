"""Packs: the results of one task, as one Zarr group.

Each array is a single chunk that holds the entries' values end to end. The group's `zarr.json`,
written last, is the record that publishes the pack: it has every entry's key, shapes and checksums,
so that one entry can be read and checked alone. The files are written here and not through `zarr`,
which takes some milliseconds an array and cannot read a part of a chunk.
"""

import json
import math
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import google_crc32c as crc32c
import numpy as np
from fsspec import AbstractFileSystem

from ..errors import DamagedError
from ..keys import key_of
from ..retrying import patiently

Arrays = Mapping[str, np.ndarray]
Dimensions = Mapping[str, Sequence[str]]

# In the record of a pack whose notes cannot be due to a passing fault. Early packs lack it.
SURE_NOTES = "sure_notes"


class Entry(NamedTuple):
    arrays: Arrays  # the same names in every entry of a pack that has any
    note: Any = None  # a small JSON value, known without reading the pack's arrays


class EntryRef(NamedTuple):
    pack: str  # "<result group>/<random name>"
    position: int
    note: Any


@dataclass(frozen=True)
class PackColumn:
    """Where each entry's part of one array lies in its chunk."""

    chunk: str
    dtype: np.dtype
    shapes: Sequence[list[int] | None]
    offsets: Sequence[int]
    checksums: Sequence[int]

    def read(self, file: Any, positions: range) -> np.ndarray | None:
        """Returns neighbouring entries' values end to end, or None if cut short or altered."""
        offsets, first = self.offsets, self.offsets[positions.start]
        content: Any = np.empty(offsets[positions.stop] - first, np.uint8)
        file.seek(first)
        if file.readinto(content) != content.size:
            return None
        for at in positions:
            own = content[offsets[at] - first : offsets[at + 1] - first]
            if crc32c.value(own) != self.checksums[at]:
                return None
        return content.view(self.dtype)


def group_metadata(attributes: Mapping[str, Any]) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()


def write_pack(
    fs: AbstractFileSystem, path: str, entries: Mapping[str, Entry], dimensions: Dimensions
) -> None:
    """Writes the entries' arrays, and then the record that publishes them."""
    names = dict.fromkeys(name for entry in entries.values() for name in entry.arrays)
    sizes: dict[str, int] = {}
    if not fs.async_impl:  # an object store has no folders, but would take a request to say so
        for folder in [f"{path}/{name}" for name in names] or [path]:
            patiently(fs.makedirs, folder, exist_ok=True)
    columns = {}
    for name in names:
        parts = [entry.arrays.get(name) for entry in entries.values()]
        axes = dimensions.get(name, ())
        columns[name] = patiently(_write_array, fs, path, name, parts, axes, sizes)
    record = {"keys": [*entries], "notes": [e.note for e in entries.values()], "columns": columns}
    record[SURE_NOTES] = True
    metadata = group_metadata({**record, "checksum": key_of(record)})
    patiently(fs.pipe_file, f"{path}/zarr.json", metadata)


def read_record(content: bytes | str, pack: str) -> dict[str, Any]:
    """Parses a pack's record. Raises DamagedError if it fails its checksum."""
    try:
        record = json.loads(content)["attributes"]
        if record.pop("checksum") == key_of(record):
            return record
    except (ValueError, KeyError, TypeError):
        pass
    raise DamagedError(pack)


def columns_of(record: Mapping[str, Any]) -> dict[str, PackColumn]:
    columns = {}
    for name, column in record["columns"].items():
        dtype, shapes = np.dtype(column["dtype"]), column["shapes"]
        sizes = (0 if shape is None else math.prod(shape) * dtype.itemsize for shape in shapes)
        # Hundreds of these are held, so they are made small.
        offsets = array("q", accumulate(sizes, initial=0))
        if shapes.count(shapes[0]) == len(shapes):
            shapes = shapes[:1] * len(shapes)
        checksums = array("q", column["checksums"])
        columns[name] = PackColumn(column["chunk"], dtype, shapes, offsets, checksums)
    return columns


def _write_array(
    fs: AbstractFileSystem,
    pack: str,
    name: str,
    parts: Sequence[np.ndarray | None],
    axes: Sequence[str],
    sizes: dict[str, int],
) -> dict[str, Any]:
    present = [np.asarray(part) for part in parts if part is not None]
    dtype = np.result_type(*{part.dtype for part in present}).newbyteorder("<")
    shape, axes = _joined_shape(name, [part.shape for part in present], axes)
    # Arrays may share a dimension only if they agree on its size.
    axes = [
        axis if sizes.setdefault(axis, size) == size else f"{name}_{axis}"
        for axis, size in zip(axes, shape, strict=True)
    ]
    fs.pipe_file(f"{pack}/{name}/zarr.json", _array_metadata(shape, dtype, axes))
    chunk = f"{name}/c{'.0' * len(shape)}"
    checksums, running = [], 0
    with fs.open(f"{pack}/{chunk}", "wb") as file:
        for part in parts:
            content = _bytes(np.asarray([] if part is None else part, dtype))
            checksums.append(crc32c.value(content))
            running = crc32c.extend(running, content)
            file.write(content.data)
        file.write(running.to_bytes(4, "little"))  # pyright: ignore[reportArgumentType]
    shapes = [None if part is None else np.shape(part) for part in parts]
    return {"chunk": chunk, "dtype": dtype.str, "shapes": shapes, "checksums": checksums}


def _joined_shape(
    name: str, shapes: Sequence[tuple[int, ...]], axes: Sequence[str]
) -> tuple[Sequence[int], Sequence[str]]:
    """Returns the shape and the axes of an array that holds all the parts.

    They are stacked if they are alike, or else joined along their first axis, or else flattened.
    """
    first = shapes[0]
    if len(axes) != len(first):
        axes = [f"{name}_{axis}" for axis in range(len(first))]
    if len(shapes) == 1:
        return first, axes
    if len(set(shapes)) == 1:
        return (len(shapes), *first), ("entry", *axes)
    if len({(len(shape), shape[1:]) for shape in shapes}) == 1:
        return (sum(shape[0] for shape in shapes), *first[1:]), axes
    return (sum(map(math.prod, shapes)),), (f"{name}_value",)


def _array_metadata(shape: Sequence[int], dtype: np.dtype, axes: Sequence[str]) -> bytes:
    text = {"name": "fixed_length_utf32", "configuration": {"length_bytes": dtype.itemsize}}
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "dimension_names": axes,
        "data_type": text if dtype.kind == "U" else dtype.name,
        "fill_value": {"f": "NaN", "b": False, "U": ""}.get(dtype.kind, 0),
        "chunk_grid": {
            "name": "regular",
            "configuration": {"chunk_shape": [max(size, 1) for size in shape]},
        },
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}],
    }
    return json.dumps(metadata).encode()


def _bytes(values: np.ndarray) -> Any:
    return values.ravel().view(np.uint8)
