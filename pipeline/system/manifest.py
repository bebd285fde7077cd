"""`system.json`: what a system is made of.

It holds no key and names no class, since those change from release to release. A trained result is
found by its place among its stage's requests, and a kept collection by its place in the scorer.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from ...cluster.errors import InputError
from .files import unless_damaged

FORMAT_VERSION = 1
MANIFEST = "system.json"
ARRAYS = "arrays.npz"
BACKGROUND = "background.txt"  # the fingerprints of the recordings that it was trained on
COPY_AGAIN = "Copy the system's folder again, or export it again."


@dataclass(frozen=True)
class Manifest:
    format: int
    segvox: str
    stages: dict[str, dict[str, Any]]  # the recipe, with every default filled in
    result: str
    plugins: dict[str, str]  # the SHA-256 of each one's source, by its name
    files: dict[str, str]  # SHA-256, by path within the folder
    trained: dict[str, list[int]]  # by stage, the numbers of the results that it asks for
    outline: list[int]  # see `memory.outline`
    cohort: dict[str, list[str]]  # by speaker, names for their utterances
    columns: dict[str, dict[str, str]]  # those that a cohort is matched on
    borrowed: bool
    kept: list[list[list[str]]]  # by collection, the groups of the cohort that have a value

    @classmethod
    def read(cls, folder: Path) -> tuple[Self, str]:
        """And the system's hash, which through `files` covers all but speakers and calibration."""
        if not (folder / MANIFEST).is_file():
            raise InputError(_no_system(folder))
        content = (folder / MANIFEST).read_bytes()
        with unless_damaged(folder / MANIFEST, COPY_AGAIN):
            fields = json.loads(content)
            if fields["format"] > FORMAT_VERSION:
                raise InputError(
                    f"the system {folder} has format {fields['format']}, and this segvox reads "
                    f"format {FORMAT_VERSION}. Upgrade segvox."
                )
            return cls(**fields), sha256(content)

    def content(self, folder: Path, name: str) -> bytes:
        path = folder / name
        is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        content = path.read_bytes() if is_inside and path.is_file() else b""
        if sha256(content) != self.files.get(name):
            raise InputError(f"{path} is missing or damaged. {COPY_AGAIN}")
        return content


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
