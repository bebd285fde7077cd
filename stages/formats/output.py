"""The one rule for output: a command replaces only what it wrote itself, and nobody has edited.

A folder's record lists the SHA-256 of each file that a command wrote there, so a folder is judged
alike wherever it is copied. Lines are only ever added, and before their files arrive, so neither a
kill nor another writer makes a file of ours look like a user's.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from ...cluster.errors import InputError, StorageError, is_full

RECORD = ".segvox-written"
FILES_LISTED = 5


@contextmanager
def created(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Opens a file to write, which takes its name only when it is complete.

    It asks nothing of the file that it replaces: `Output` does. A `durable` file is on the disk
    before it takes its name.
    """
    partial = path.parent / f".segvox-{os.urandom(8).hex()}.partial"
    try:
        with _writing(path):
            _require_file(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def output_file(
    path: Path, command: str, *, overwrite: bool = False, inputs: Sequence[str | Path] = ()
) -> Iterator[Path]:
    """Does for a lone file what `Output` does.

    It refuses on entry, and gives the path to write to instead.
    """
    output = Output(path.parent, command, [path.name], overwrite=overwrite, inputs=inputs)
    with output.replacing() as staging:
        yield staging / path.name


@dataclass(frozen=True)
class Output:
    """A command's files in a folder. Making one refuses what is in the way, and writes nothing."""

    folder: Path
    command: str  # one word. What another command wrote is not this one's to replace
    names: Collection[str]  # those that it writes, or else removes as out of date
    patterns: Collection[str] = ()  # globs, for its earlier files whose names vary
    overwrite: bool = False
    inputs: Sequence[str | Path] = ()  # which not even `overwrite` replaces
    judged_later: Collection[str] = ()  # names that will pass if the new content is the same

    def __post_init__(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file. Name a folder.")
        self.check(name for name in self._own_names() if name not in self.judged_later)

    def check(self, names: Iterable[str]) -> None:
        """Refuses if replacing any of these would lose something."""
        present = sorted(name for name in names if os.path.lexists(self.folder / name))
        sources = [each for each in map(Path, self.inputs) if each.exists()]
        for path in (self.folder / name for name in present):
            with _writing(path):
                _require_file(path)
            if path.exists() and any(map(path.samefile, sources)):
                raise InputError(
                    f"{path} is read by this command, which would also replace it. "
                    "Write somewhere else."
                )
        if present and not self.overwrite:
            record = self._record()
            if lost := [name for name in present if not self._is_ours(name, record)]:
                raise InputError(self._refusal(lost, record))

    @contextmanager
    def replacing(self, *, keep_others: bool = False) -> Iterator[Path]:
        """Gives an empty folder to write into, whose files move in once all of them are whole.

        The command's other files are then removed, unless `keep_others`.
        """
        staging = self.folder / f".segvox-{self.command}-{os.urandom(8).hex()}.partial"
        made = [each for each in staging.parents if not each.exists()]
        try:
            with _writing(self.folder):
                staging.mkdir(parents=True)
            yield staging
            with _writing(self.folder):
                self._move_in(staging, keep_others)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            for folder in made:
                with suppress(OSError):  # it holds the output
                    folder.rmdir()

    def adopt(self, names: Iterable[str]) -> None:
        """Records files as this command's own, with the content that they have now."""
        self._add_to_record({name: _digest(self.folder / name) for name in names})

    def unrecorded(self, names: Iterable[str]) -> list[str]:
        """Returns those of the files that are there, but of which the record knows nothing."""
        record = self._record()
        return [n for n in names if (self.folder / n).is_file() and _quoted(n) not in record]

    def _move_in(self, staging: Path, keep_others: bool) -> None:
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        new = {file.relative_to(staging).as_posix(): _digest(file) for file in files}
        stale = set() if keep_others else self._own_names() - new.keys()
        changed = [name for name, digest in new.items() if _digest(self.folder / name) != digest]
        self.check([*changed, *stale])  # the work may have taken hours
        self._add_to_record(new)
        for folder in {(self.folder / name).parent for name in new}:
            folder.mkdir(parents=True, exist_ok=True)
        whole = staging.rename(staging.with_suffix(".whole"))  # see `was_interrupted`
        for name in new:
            (whole / name).replace(self.folder / name)
        for name in stale:
            (self.folder / name).unlink(missing_ok=True)
        shutil.rmtree(whole)

    def _own_names(self) -> set[str]:
        files = (file for pattern in self.patterns for file in self.folder.glob(pattern))
        found = {file.relative_to(self.folder).as_posix() for file in files}
        return {*self.names, *found.difference(self.unrecorded(found))}

    def _is_ours(self, name: str, record: dict[str, set[str]]) -> bool:
        path = self.folder / name
        is_empty = path.is_file() and not path.stat().st_size  # as mktemp leaves it
        return is_empty or _digest(path) in record.get(_quoted(name), ())

    def _refusal(self, lost: Sequence[str], record: dict[str, set[str]]) -> str:
        lines = []
        for name in lost[:FILES_LISTED]:
            if _quoted(name) in record:
                lines.append(f"{self.folder / name} was edited after segvox wrote it.")
            else:
                lines.append(f"{self.folder / name} is not on record as this command's output.")
        if len(lost) > FILES_LISTED:
            lines.append(f"So it is with {len(lost) - FILES_LISTED:,} more.")
        them = "it" if len(lost) == 1 else "them"
        cure = f"Move {them}, write somewhere else, or add --overwrite to lose {them}."
        return "\n".join([*lines, cure])

    def _record(self) -> dict[str, set[str]]:
        """Returns the digests of all that this command wrote under each quoted name."""
        record: dict[str, set[str]] = {}
        with suppress(FileNotFoundError):
            for line in (self.folder / RECORD).read_text("latin-1").splitlines():
                match line.split():
                    case [digest, self.command, name]:
                        record.setdefault(name, set()).add(digest)
        return record

    def _add_to_record(self, digests: dict[str, str | None]) -> None:
        record = self._record()
        lines = [
            f"\n{digest} {self.command} {_quoted(name)}"  # a torn line spoils no later one
            for name, digest in digests.items()
            if digest not in record.get(_quoted(name), ())
        ]
        with _writing(self.folder / RECORD), (self.folder / RECORD).open("ab") as file:
            file.write("".join(lines).encode())


def was_interrupted(folder: Path, command: str) -> bool:
    """Tells whether a kill came between two renames, which leaves both old and new files."""
    return any(folder.glob(f".segvox-{command}-*.whole"))


def remove_leftovers(folder: Path, command: str) -> None:
    """Removes what kills left. It is for a writer that holds the folder's lock, and is done."""
    for leftover in folder.glob(f".segvox-{command}-*"):
        shutil.rmtree(leftover, ignore_errors=True)


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _quoted(name: str) -> str:
    return quote(os.fsencode(name))


def _require_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise OSError("it is a folder, pipe or device, not a file")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = StorageError if is_full(error) else InputError
        final = re.sub(r"\.segvox-[\w-]+\.partial[/\\]", "", str(path))
        raise kind(f"{final}: cannot be written: {error.strerror or error}") from error
