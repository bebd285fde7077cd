"""A run's folder. It lists the files that segvox wrote there, and touches no others."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import locket

from ...cluster.errors import InputError

MANIFEST = "segvox-run.json"
RECIPE = "recipe-as-run.yaml"
LOG = "run.log"
LOCK = ".segvox-lock"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def manifest(self) -> dict[str, Any]:
        """The corpus, store and plugins of the latest run, and the "files" that are ours."""
        try:
            return json.loads((self.path / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} is no run's folder. Name the --out of a run.") from None

    def check(self, files: Iterable[str]) -> dict[str, Any]:
        """Refuses names that hold something of the user's. Returns the manifest so far."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out {self.path} is a file. Name a folder.")
        existing = {name for name in files if (self.path / name).exists()}
        earlier = self.manifest() if (self.path / MANIFEST).exists() else {"files": []}
        if taken := sorted(existing.difference(earlier["files"])):
            raise InputError(
                f"{self.path / taken[0]} was not written by segvox, and a run would replace it. "
                "Move it, or name another --out."
            )
        return earlier

    @contextmanager
    def held(self) -> Iterator[None]:
        """Makes runs into one folder take turns. A lock ends with its process, even if killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        file = str(self.path / LOCK)
        with ExitStack() as held:
            with suppress(OSError):  # some cluster file systems have no locks
                try:
                    held.enter_context(locket.lock_file(file, timeout=0))
                except locket.LockError:
                    print(f"Waiting for the other run in {self.path} to end.", file=sys.stderr)
                    held.enter_context(locket.lock_file(file))
            yield

    def claim(self, files: Iterable[str], **about: Any) -> None:
        """Reserves names for this run's files, unless one holds something of the user's."""
        earlier = self.check(files := {*files})
        for folder in {(self.path / name).parent for name in files}:
            folder.mkdir(parents=True, exist_ok=True)
        manifest = {**earlier, **about, "files": sorted(files.union(earlier["files"]))}
        self.write(MANIFEST, json.dumps(manifest, indent=1))

    def remove_all_but(self, current: Iterable[str]) -> None:
        """Removes our files that no longer hold."""
        manifest = self.check(())
        current = {*current}.intersection(manifest["files"])
        for name in {*manifest["files"]} - current:
            if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                (self.path / name).unlink(missing_ok=True)
        self.write(MANIFEST, json.dumps({**manifest, "files": sorted(current)}, indent=1))

    def write(self, name: str, text: str) -> None:
        partial = self.path / f".{name}.{os.getpid()}.partial"
        partial.write_text(text, encoding="utf-8")
        partial.replace(self.path / name)
