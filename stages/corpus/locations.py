"""Where a corpus's tables and recordings are: local paths and fsspec URLs."""

import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path

from ...cluster.errors import InputError
from ...cluster.retrying import passing_fault, patiently
from ..formats.files import is_url, unreadable
from ..formats.kaldi import file_of
from ..formats.text import WORKBOOKS, not_utf8

NO_AUDIO = "(no audio) "  # starts the path of a row that has only a ready-made vector
WORTH_A_LISTING = 16  # files in one folder
ABSOLUTE = re.compile(r"/|[A-Za-z]:/")  # on any system, so that a table means the same everywhere
PLAIN = re.compile(r"(/?[\w-][\w .+-]*+)++", re.ASCII)  # a path with nothing to normalise


def absolute(folder: str | Path) -> str:
    return str(folder).rstrip("/") if is_url(str(folder)) else Path(folder).resolve().as_posix()


def resolve(folder: str, path: str) -> str:
    """Returns a `path` cell as an absolute path or URL, with forward slashes."""
    if not path or is_url(path):
        return path
    path = path.replace("\\", "/")
    if ABSOLUTE.match(path):
        return posixpath.normpath(path)
    scheme, mark, base = folder.rpartition("://")
    return scheme + mark + posixpath.normpath(posixpath.join(base, path))


def as_on_disk(folder: str, paths: Iterable[str]) -> list[str]:
    """Resolves many paths, each in the Unicode form that its file's name has."""
    start, is_plain = resolve(folder, "_")[:-1], PLAIN.fullmatch
    return [
        (path if path[0] == "/" else start + path) if is_plain(path) else _found(folder, path)
        for path in paths
    ]


def _found(folder: str, path: str) -> str:
    """Resolves a path in the Unicode form of the file's name, which may come from a Mac."""
    if path.isascii() or is_url(path) or is_url(folder):
        return resolve(folder, path)
    forms = [path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD"))]
    places = [resolve(folder, form) for form in forms]
    return next(filter(is_file, places), places[0])


def is_file(location: str) -> bool:
    if not is_url(location):
        return os.path.isfile(location)  # noqa: PTH113 (a third of Path's time)
    import fsspec

    try:
        filesystem, path = fsspec.url_to_fs(location)
        return patiently(filesystem.info, path)["type"] == "file"
    except Exception as error:  # each kind of storage has errors of its own
        if fault := passing_fault(error):
            raise unreadable(location, fault) from None
        if isinstance(error, FileNotFoundError):
            return False
        raise InputError(
            f"cannot reach {location}: {error}. Check the address and your access to it."
        ) from None


def missing_files(locations: Iterable[str]) -> set[str]:
    """Returns the locations that name no file, nor a place in one (`features.ark:1234`)."""
    unlisted = {*(places := [*locations])}
    for folder, count in Counter([place.rpartition("/")[0] for place in places]).items():
        if count >= WORTH_A_LISTING and not is_url(f"{folder}/"):
            unlisted.difference_update(_files_in(folder))
    files = {place: file_of(place) if ":" in place else place for place in unlisted}
    distinct = set(files.values())
    remote = sorted(filter(is_url, distinct))
    found = {*filter(is_file, distinct.difference(remote))}
    with ThreadPoolExecutor(16) as pool:
        found.update(compress(remote, pool.map(is_file, remote)))
    return {place for place, file in files.items() if file not in found}


def _files_in(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [f"{folder}/{entry.name}" for entry in entries if entry.is_file()]
    except (OSError, ValueError):  # its files are then asked for one by one
        return []


def find_table(folder: str, name: str) -> str | None:
    """Finds `name`.tsv, `name`.csv or else `name`.txt, as spreadsheets call a table with tabs."""
    found = [path for kind in ("tsv", "csv") if is_file(path := f"{folder}/{name}.{kind}")]
    if len(found) > 1:
        raise InputError(f"{folder} has both {name}.tsv and {name}.csv. Remove the one not meant.")
    if not found and is_file(text := f"{folder}/{name}.txt"):
        return text
    return found[0] if found else None


def require_table(folder: str, name: str) -> str:
    if found := find_table(folder, name):
        return found
    for file in sorted(_files_in(folder)):
        if posixpath.basename(file).lower().partition(".")[0] == name:
            if file.lower().endswith(WORKBOOKS):
                raise not_utf8(file)
            raise InputError(f"there is no {folder}/{name}.tsv. If {file} is meant, rename it.")
    raise InputError(
        f"there is no {folder}/{name}.tsv. A corpus is a folder with utterances.tsv and "
        "trials.tsv; `segvox prepare` makes one from your recordings."
    )
