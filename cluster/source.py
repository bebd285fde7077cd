"""Which source files differ from the release's, so that stored results follow a researcher's edits.

`released.txt` has a digest of each file as it was released. What a released file computes is held
by the golden tests, and changes only with a computation's `version`.
"""

import hashlib
import re
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath

from .errors import InputError

ROOT = Path(__file__).parents[1]
RELEASED = Path(__file__).with_name("released.txt")
FOLDERS = ("cluster", "kernels", "stages")  # all that workers run
ENGINE = "stages/engine/"  # which no computation imports, and all go through
_IMPORT = re.compile(r"^ *(?:from|import) (\.+|segvox\.)([\w.]*)(?: import (\([^)]*\)|.*))?", re.M)

# By tag: a digest of the edits that count for each class that this process has made a key of.
edits_in_keys: dict[str, str] = {}
# While a finished run is reopened, those that it was made with.
earlier_edits: ContextVar[dict[str, str] | None] = ContextVar("earlier_edits", default=None)


def _version(name: str) -> tuple[int, int]:
    status = (ROOT / name).stat()
    return status.st_size, status.st_ctime_ns


def _file_digest(name: str) -> str:
    return _digest((ROOT / name).read_text("utf-8"))


def require_unchanged() -> None:
    """Refuses to go on if the source was edited after it was imported.

    Python would hold the old code of some modules, and import the new code of others.
    """
    for name, version in _VERSIONS.items():
        with suppress(FileNotFoundError):
            if _version(name) != version and _file_digest(name) != AS_IMPORTED[name]:
                raise InputError(f"{name} was edited after segvox was imported. Restart Python.")


def edits_of(module: str, tag: str) -> str:
    """Returns a digest of the edited files that a module imports, or "" if there are none."""
    if (earlier := earlier_edits.get()) is not None:
        return earlier.get(tag, "")
    if edits := _edits(module):
        edits_in_keys[tag] = edits
    return edits


@cache
def _edits(module: str) -> str:
    released = {tuple(line.split()) for line in RELEASED.read_text("utf-8").splitlines()}
    edited = {name for name, digest in AS_IMPORTED.items() if (name, digest) not in released}
    files = _files_at(PurePosixPath(*module.split(".")[1:])) if edited else []
    for file in files:
        files += [each for each in _imported_by(file) if each not in files]
    counted = sorted(name for name in edited if name in files or name.startswith(ENGINE))
    return _digest(" ".join(AS_IMPORTED[name] for name in counted)) if counted else ""


@cache
def _imported_by(file: str) -> set[str]:
    found = set()
    for dots, module, names in _IMPORT.findall((ROOT / file).read_text("utf-8")):
        start = PurePosixPath(file).parents[len(dots) - 1 if dots[0] == "." else -1]
        for name in ("", *re.findall(r"\w+", names)):
            found.update(_files_at(start.joinpath(*module.split("."), name)))
    return found


def _files_at(module: PurePosixPath) -> list[str]:
    return [name for name in (f"{module}.py", f"{module}/__init__.py") if name in AS_IMPORTED]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


_FILES = sorted(file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py"))
_VERSIONS = {name: _version(name) for name in (f.relative_to(ROOT).as_posix() for f in _FILES)}
AS_IMPORTED = {name: _file_digest(name) for name in _VERSIONS}

if __name__ == "__main__":
    RELEASED.write_text("".join(f"{name} {digest}\n" for name, digest in AS_IMPORTED.items()))
