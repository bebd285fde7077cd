"""What a store's space is used for, and giving back what no run refers to."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ..retrying import patiently
from . import journal
from .store import PACK_NAME, Store

CLOCK_SLACK = 60.0  # seconds by which the storage's clock may be behind a run's

_OURS = re.compile(
    rf"(?P<group>\w+-[0-9a-f]{{24}}|recordings|{journal.RESULT_GROUP})/"
    rf"(zarr\.json|(?P<pack>{PACK_NAME.pattern})/(zarr\.json|[^/]+/(zarr\.json|c(\.0)*)))"
)


class StoredFile(NamedTuple):
    name: str  # within the store
    result_group: str
    pack: str | None  # None for the group's own metadata
    size: int
    modified: float


def files_of(store: Store) -> list[StoredFile]:
    """Lists the files that segvox wrote. Any others in the store's folder are the user's."""
    with store.explaining("read"):
        found = patiently(store.fs.find, store.root, detail=True)
    files = []
    for path, about in found.items():  # pyright: ignore[reportAttributeAccessIssue]
        match = _OURS.fullmatch(path.removeprefix(f"{store.root}/"))
        if match and about["type"] == "file" and not about.get("islink"):
            pack = match["pack"] and f"{match['group']}/{match['pack']}"
            when = about.get("mtime") or about.get("LastModified") or store.fs.modified(path)
            modified = when.timestamp() if isinstance(when, datetime) else float(when)
            files.append(StoredFile(match[0], match["group"], pack, about["size"], modified))
    return files


def sizes_by_result_group(files: Sequence[StoredFile]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for file in files:
        sizes[file.result_group] += file.size
    return sizes


def unneeded(
    store: Store, files: Sequence[StoredFile], forgotten: Collection[str]
) -> list[StoredFile]:
    """Returns the files of half-written packs, and of result groups that no run refers to.

    What only the `forgotten` runs refer to is unneeded too.

    A run under way may not have said yet what it is writing, so all that is new since it began
    stays. `files` must have been listed before this call, for the same reason.
    """
    entries = journal.entries(store)
    kept = {
        pack: each
        for pack, each in entries.items()
        if each.is_under_way or each.run not in forgotten
    }
    since = min((each.began for each in kept.values() if each.is_under_way), default=float("inf"))
    fresh = {file.result_group for file in files if file.modified > since - CLOCK_SLACK}
    needed = fresh.union([journal.RESULT_GROUP], *(each.shelves for each in kept.values()))
    names = {file.name for file in files}

    def is_needed(file: StoredFile) -> bool:
        if file.result_group not in needed or (file.pack in entries and file.pack not in kept):
            return False
        return not file.pack or file.result_group in fresh or f"{file.pack}/zarr.json" in names

    return [file for file in files if not is_needed(file)]


def remove(store: Store, files: Sequence[StoredFile]) -> None:
    """Removes files, records first, so that no pack stays published without its arrays."""
    with store.explaining("written"):
        for file in sorted(files, key=lambda file: file.name.count("/")):
            with suppress(FileNotFoundError):
                patiently(store.fs.rm_file, f"{store.root}/{file.name}")
    if "://" not in store.url:  # elsewhere, a folder is no more than its files
        folders = {folder for file in files for folder in Path(file.name).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):  # it holds something else
                Path(store.root, folder).rmdir()
