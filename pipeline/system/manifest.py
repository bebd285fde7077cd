"""`system.json`: what a system is made of."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from ...cluster.errors import InputError
from ...stages.data.dataset import Columns, Dataset
from ...stages.data.utterances import Group, Pairs, Utterance
from .files import unless_damaged

FORMAT_VERSION = 2
MANIFEST = "system.json"
ARRAYS = "arrays.npz"
BACKGROUND = "background.txt"  # the fingerprints of the recordings that it was trained on
COPY_AGAIN = "Copy the system's folder again, or export it again."

Kept = dict[str, list[list[str]]]  # by a part's name, the groups of utterances in its table


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The names and the order of its fields are those in the file."""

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
    def read(cls, folder: Path) -> tuple[Self, str]:
        """Reads the manifest, with its hash, which covers all but speakers and calibration."""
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
            return cls(**fields | {"kept": by_name(fields["kept"])}), sha256(content)

    def as_json(self) -> bytes:
        """Gives the file's content, with a line for each field."""
        fields = {name: value for name, value in vars(self).items() if name != "trained"}
        lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()

    def dataset(self) -> Dataset:
        """The corpus as the scorer sees it, with the cohort for a background."""
        cohort = {speaker: without_audio(names) for speaker, names in self.cohort.items()}
        return Dataset(cohort, Pairs.every([], []), self.columns, self.borrowed)

    def content(self, folder: Path, name: str) -> bytes:
        """Reads one of the system's files, and refuses it unless its hash is as listed."""
        path = folder / name
        is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        content = path.read_bytes() if is_inside and path.is_file() else b""
        if sha256(content) != self.files.get(name):
            raise InputError(f"{path} is missing or damaged. {COPY_AGAIN}")
        return content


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
