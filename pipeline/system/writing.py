"""Writing a system's files, so that they outlast a power cut and readers never see a part."""

import io
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import locket
import numpy as np

from ...cluster.errors import InputError, StorageError
from ...stages.formats.output import created
from .loading import LENGTHS, MANIFEST, Manifest, Tables, sha256

LOCK = ".lock"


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


def require_empty(out: Path, cure: str) -> None:
    if out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise InputError(f"{out} is not an empty folder. {cure}")


@contextmanager
def building(out: Path) -> Iterator[Path]:
    """Gives a folder whose files then move into `out`. The manifest arrives last."""
    is_new, folder = not out.exists(), out / f".segvox-{secrets.token_hex(8)}.partial"
    folder.mkdir(parents=True)
    try:
        yield folder
        for lock in [*folder.rglob(LOCK)]:
            lock.unlink()
        for part in sorted(folder.iterdir(), key=lambda each: each.name == MANIFEST):
            part.rename(out / part.name)
        sync_folder(out)
        sync_folder(out.absolute().parent)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if is_new and not any(out.iterdir()):
            out.rmdir()


def write_files(manifest: Manifest, files: Mapping[str, bytes]) -> Manifest:
    """Writes a system's files, and last its manifest, to which it adds their hashes."""
    hashed = replace(manifest, files={file: sha256(content) for file, content in files.items()})
    fields = {k: v for k, v in vars(hashed).items() if k not in ("folder", "digest", "trained")}
    lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
    text = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    for file, content in {**files, MANIFEST: text}.items():
        (path := manifest.folder / file).parent.mkdir(parents=True, exist_ok=True)
        with changing(path.parent):
            replace_file(path, content)
    return replace(hashed, digest=sha256(text))


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # not every file system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
