"""A run's folder, whose results give way only to whole new ones."""

import html
import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import locket

from ...cluster.errors import InputError
from ...cluster.storage.journal import OWN_FOLDER
from ...stages.formats.output import Output, created, remove_leftovers, was_interrupted

MANIFEST = "segvox-run.json"
RECIPE = "recipe-as-run.yaml"
LOG = "run.log"
LOCK = ".segvox-lock"
EARLIER = "earlier-results"
COMMAND = "run"
STORE = "store.zarr"
SCORES = "scores.tsv"  # those of the run's result
SYSTEM_SCORES = "scores/{}.tsv"  # each system's, by its name
PATTERNS = (SYSTEM_SCORES.format("*"), "figures/*.svg")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def manifest(self) -> dict[str, Any]:
        """The "corpus", "store", "plugins", "name" and "files" of the results that are there.

        "attempt" has the store and name of a later run that has not finished.
        """
        try:
            about = json.loads((self.path / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} is no run's folder. Name the --out of a run.") from None
        except ValueError:
            about = None
        if not (isinstance(about, dict) and about.keys() >= {"corpus", "store", "files"}):
            raise InputError(
                f"{self.path / MANIFEST} is damaged, or is not segvox's. Move it, and run again."
            )
        return about

    def manifest_if_any(self) -> dict[str, Any]:
        return self.manifest() if (self.path / MANIFEST).exists() else {}

    def last_attempt(self) -> dict[str, Any]:
        """Gives the manifest's entry for the latest run, whether or not that finished."""
        about = self.manifest()
        return about.get("attempt", about)

    def finished(self) -> dict[str, Any]:
        """Gives the manifest, unless the results are half old and half new."""
        if was_interrupted(self.path, COMMAND):
            raise InputError(
                f"the run in {self.path} was stopped while its results moved in. Run it again."
            )
        return self.manifest()

    def output(self, names: list[str], *, overwrite: bool) -> Output:
        """Refuses if a run that writes these files would lose something of the user's."""
        about, log = self.manifest_if_any(), self.path / LOG
        if not (about or overwrite) and log.is_file() and log.stat().st_size:
            raise InputError(
                f"{log} was not written by segvox, and a run would add to it. Move it, name "
                "another --out, or add --overwrite."
            )
        unsure = [name for name in self._without_digests() if not self._differs_from_report(name)]
        return Output(self.path, COMMAND, names, PATTERNS, overwrite, judged_later=unsure)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes runs into one folder take turns. A lock ends with its process, even if killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        file = str(self.path / LOCK)
        with ExitStack() as stack:
            with suppress(OSError):  # some cluster file systems have no locks
                try:
                    stack.enter_context(locket.lock_file(file, timeout=0))
                except locket.LockError:
                    print(f"Waiting for the other run in {self.path} to end.", file=sys.stderr)
                    stack.enter_context(locket.lock_file(file))
            yield

    def begin(self, output: Output, about: dict[str, Any], recipe: str) -> None:
        """Says where this run keeps its work. An earlier run's results stay, with their recipe."""
        earlier = self.manifest_if_any()
        if any((self.path / name).exists() for name in (SCORES, "results.tsv")) and earlier:
            self._write_manifest(earlier | {"attempt": about})
            return
        with self.adding(output) as staging, created(staging / RECIPE) as file:
            file.write(recipe.encode())
        self._write_manifest(about | {"files": [RECIPE, LOG], "has_digests": True})

    @contextmanager
    def adding(self, output: Output) -> Iterator[Path]:
        """Gives a folder for files that are to join those that are there."""
        with output.replacing(keep_others=True) as staging:
            yield staging
            self._copy_aside(output, staging)

    @contextmanager
    def replacing(self, output: Output, about: dict[str, Any]) -> Iterator[Path]:
        """Gives a folder for the results, which take the last run's place when they are whole."""
        with output.replacing() as staging:
            yield staging
            files = (file for file in staging.rglob("*") if file.is_file())
            names = sorted([LOG, *(file.relative_to(staging).as_posix() for file in files)])
            self._copy_aside(output, staging)
            output.adopt([MANIFEST])
            RunFolder(staging)._write_manifest(about | {"files": names, "has_digests": True})
        remove_leftovers(self.path, COMMAND)

    def _write_manifest(self, about: dict[str, Any]) -> None:
        with created(self.path / MANIFEST) as file:
            file.write(json.dumps(about, indent=1).encode())

    def _without_digests(self) -> list[str]:
        """Lists the files of a run whose manifest has their names but no digests."""
        about = self.manifest_if_any()
        if not about or about.get("has_digests"):
            return []
        root = self.path.resolve()
        names = (name for name in about["files"] if (root / name).resolve().is_relative_to(root))
        return Output(self.path, COMMAND, ()).unrecorded(name for name in names if name != LOG)

    def _differs_from_report(self, name: str) -> bool:
        """A report quotes its run's recipe, which shows an edit where there is no digest."""
        if name != RECIPE or not (report := self.path / "report.html").is_file():
            return False
        recipe, page = (file.read_text("utf-8", "replace") for file in (self.path / RECIPE, report))
        return f">{recipe}<" not in html.unescape(page)

    def _copy_aside(self, output: Output, staging: Path) -> None:
        """Files without digests may have been edited, so those that would change are copied."""
        names = [name for name in self._without_digests() if name in output.judged_later]
        for name in names:
            old, new, copy = self.path / name, staging / name, self.path / EARLIER / name
            if not (new.exists() and new.read_bytes() == old.read_bytes()):
                while copy.exists():
                    copy = copy.with_name(f"{copy.name}~")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(old, copy)
        if names:
            output.adopt(names)


def store_of(about: dict[str, Any]) -> str | None:
    """Gives the store of a manifest's entry, or None for the folder's own, which moves with it."""
    return None if about.get("name") == OWN_FOLDER else about["store"]
