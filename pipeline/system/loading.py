"""Reading a system's folder: its manifest, the files that this vouches for, and the scorer's parts.

`parts.py` describes the form of the parts. No file holds a pickle.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...cluster.errors import InputError
from ...cluster.keys import tag_of
from ...cluster.plugins import loaded_module
from ...stages.catalogue import PART_MODULES
from ...stages.data.dataset import Columns, Dataset
from ...stages.data.utterances import Group, Pairs, Utterance
from ...stages.items import Arrays, Stored

FORMAT_VERSION = 2
MANIFEST = "system.json"
ARRAYS = "arrays.npz"
BACKGROUND = "background.txt"
COPY_AGAIN = "Copy the system's folder again, or export it again."
LENGTHS = ":lengths"  # ends the name of the array that parts a column's rows
CONTAINERS = {kind.__name__: kind for kind in (tuple, list, set, frozenset)}

Tables = Mapping[str, Sequence[Arrays]]  # the rows of one table hold arrays of the same names
Kept = dict[str, list[list[str]]]  # by a part's name, the groups of utterances in its table


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`system.json`. After the first two, its fields have the names and order of the file's."""

    folder: Path
    digest: str = ""  # the file's SHA-256, which covers all but speakers and calibration
    format: int = FORMAT_VERSION
    segvox: str
    stages: dict[str, dict[str, Any]]  # the recipe that made it, with every default filled in
    result: str
    plugins: dict[str, str]  # the SHA-256 of each one's source, by its name
    files: dict[str, str]  # SHA-256, by path within the folder
    cohort: dict[str, list[str]]  # by speaker, names for their utterances
    columns: Columns  # those that a cohort is matched on
    borrowed: bool  # whether the background was the enrolment speech
    kept: Kept  # of the cohort
    parts: dict[str, dict[str, Any]] = field(default_factory=dict)  # see `SavedParts`
    made: dict[str, str] = field(default_factory=dict)  # by stage, the part that it made
    self_test: dict[str, Any] | None = None
    trained: dict[str, list[int]] = field(default_factory=dict)  # in format 1 alone

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            raise InputError(_no_system(folder))
        content = (folder / MANIFEST).read_bytes()
        with unless_damaged(folder / MANIFEST, COPY_AGAIN):
            fields = json.loads(content)
            if fields["format"] > FORMAT_VERSION:
                raise InputError(
                    f"the system {folder} has format {fields['format']}, and this segvox reads "
                    f"formats up to {FORMAT_VERSION}. Upgrade segvox."
                )
            fields.pop("outline", None)
            fields["kept"] = by_name(fields["kept"])
            return cls(folder=folder, digest=sha256(content), **fields)

    def dataset(self) -> Dataset:
        """The corpus as the scorer sees it, with the cohort for a background."""
        cohort = {speaker: without_audio(names) for speaker, names in self.cohort.items()}
        return Dataset(cohort, Pairs.every([], []), self.columns, self.borrowed)

    def content(self, name: str) -> bytes:
        """Reads one of the system's files, and refuses it unless its hash is as listed."""
        path = self.folder / name
        is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        content = path.read_bytes() if is_inside and path.is_file() else b""
        if sha256(content) != self.files.get(name):
            raise InputError(f"{path} is missing or damaged. {COPY_AGAIN}")
        return content

    def trained_on(self) -> set[str]:
        """Gives the fingerprints of the recordings that the system was trained on."""
        return {*self.content(BACKGROUND).decode().split()}


def loaded_parts(parts: Mapping[str, Any], tables: Tables, folder: Path) -> dict[str, Any]:
    """Undoes `SavedParts`, and gives each part by its name. Its plugins must be loaded."""
    made: dict[str, Any] = {}

    def built(about: Mapping[str, Any]) -> Any:
        if "plugin" in about:
            kind = attrgetter(about["class"])(loaded_module(about["plugin"]))
        else:
            kind = part_class(about["tag"])
        make = getattr(kind, "model_construct", kind)  # settings were checked in the run
        return make(**{name: value_of(each) for name, each in about["fields"].items()})

    readers = {
        "path": folder.absolute().joinpath,
        "path as text": lambda name: str(folder.absolute() / name),
        "float": float,
        "array": lambda name: tables[name][0]["values"],
        "trained": lambda name: trained(name, tables),
        "part": made.__getitem__,
        "dict": lambda pairs: dict(value_of(pairs)),
        "settings": built,
    }

    def value_of(saved: Any) -> Any:
        if not isinstance(saved, dict):
            return saved
        ((kind, content),) = saved.items()
        if kind in CONTAINERS:
            return CONTAINERS[kind](map(value_of, content))
        return readers[kind](content)

    for name, about in parts.items():
        made[name] = built(about)
    return made


def trained(name: str, tables: Tables) -> Stored:
    """Gives a table as a trained result, under a key that tells loaded systems apart."""
    return Stored(f"{name}-{id(tables)}", partial(dict, tables.get(name, [{}])[0]))


def part_class(tag: str) -> type:
    defined = vars(import_module(PART_MODULES[tag])).values()
    return next(each for each in defined if isinstance(each, type) and tag_of(each) == tag)


def from_npz(content: bytes) -> dict[str, list[dict[str, np.ndarray]]]:
    """Undoes `as_npz`."""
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


@contextmanager
def unless_damaged(path: Path, cure: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile):
        raise InputError(f"{path} is damaged. {cure}") from None


def stamp_of(file: Path) -> tuple[int, ...]:
    """Gives numbers that change whenever the file is replaced."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def by_name(kept: Kept | list[list[list[str]]]) -> Kept:
    """Names the parts that have tables, which format 1 numbered."""
    return kept if isinstance(kept, dict) else {f"kept-{n}": each for n, each in enumerate(kept)}


def without_audio(names: Iterable[str]) -> Group:
    return tuple(Utterance(name, name, "") for name in names)


def _no_system(folder: Path) -> str:
    from ..results.folder import MANIFEST as OF_A_RUN

    is_run = (folder / OF_A_RUN).is_file()
    found, run = ("a run, not a system", folder) if is_run else ("no system's folder", "RUN")
    return f"{folder} is {found}. Make one: segvox export system {run} --out DIR"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@cache
def own_version() -> str:
    from importlib.metadata import version

    return version("segvox")
