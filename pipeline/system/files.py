"""A system's files: written so that they outlast a power cut, and holding arrays but no pickles."""

import io
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import locket
import numpy as np

from ...cluster.errors import InputError, StorageError
from ...cluster.storage.packs import Arrays
from ...stages.formats.output import created

LOCK = ".lock"
LENGTHS = ":lengths"

Tables = Mapping[str, Sequence[Arrays]]  # the rows of one table hold arrays of the same names


@contextmanager
def changing(folder: Path) -> Iterator[None]:
    """Makes writers take turns. The lock ends with its process, and readers need none."""
    try:
        if not folder.is_dir():
            folder.mkdir(exist_ok=True)
            sync_folder(folder.parent)
        with locket.lock_file(str(folder / LOCK)):
            yield
            sync_folder(folder)
    except OSError as error:
        raise StorageError(
            f"{folder} cannot be changed: {error.strerror or error}. Check that you may write "
            "there, and that it has room."
        ) from None


def replace_file(path: Path, content: bytes) -> None:
    """Replaces a file in one step, for its readers. Call it while `changing` its folder."""
    for leftover in path.parent.glob(".segvox-*.partial"):  # of a writer that was killed
        leftover.unlink()
    with created(path, durable=True) as file:
        file.write(content)


def stamp_of(file: Path) -> tuple[int, ...]:
    """Gives numbers that change whenever the file is replaced."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # not every file system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def unless_damaged(path: Path, cure: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile):
        raise InputError(f"{path} is damaged. {cure}") from None


def as_npz(tables: Tables) -> bytes:
    """Saves each column as TABLE/NAME, with its rows stacked, or joined if lengths differ."""
    arrays = {}
    for table, rows in tables.items():
        for name in rows[0] if rows else ():
            values = [np.asarray(row[name]) for row in rows]
            if len({each.shape for each in values}) == 1:
                arrays[f"{table}/{name}"] = np.stack(values)
            else:
                arrays[f"{table}/{name}"] = np.concatenate(values)
                arrays[f"{table}/{name}{LENGTHS}"] = np.array([*map(len, values)])
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def from_npz(content: bytes) -> dict[str, list[dict[str, np.ndarray]]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    tables: dict[str, list[dict[str, np.ndarray]]] = {}
    for path, joined in arrays.items():
        if path.endswith(LENGTHS):
            continue
        if (lengths := arrays.get(path + LENGTHS)) is None:
            values = [joined[at, ...] for at in range(len(joined))]
        else:
            values = np.split(joined, np.cumsum(lengths)[:-1])
        table, _, name = path.partition("/")
        for row, value in zip(tables.setdefault(table, [{} for _ in values]), values, strict=True):
            row[name] = value
    return tables
