"""Seeing that the files which a task reads are still those that the run hashed."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ...cluster.errors import ChangedError
from ...cluster.keys import key_of
from ..data.recordings import describe
from ..formats.files import ReadScope, is_url, version_of
from ..formats.remote import Version
from .probing import Original

# Versions other than the run's own in which a file was found to hold the same: it was touched, or
# this machine has a copy of its own.
_HARMLESS: set[tuple[Original, Version]] = set()


class TouchedError(ChangedError):
    """It holds the same as before, but may not have done so while it was read."""


class CheckedReading(ReadScope):
    def __init__(self, originals: Mapping[str, Original], files: Mapping[Path, str]) -> None:
        """`originals` are by the utterances' paths, and `files` are plugins' own, with keys."""
        super().__init__()
        self._originals, self._files = originals, files
        self._unchecked: set[str] = set()

    @cached_property
    def _paths_by_file(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path, original in self._originals.items():
            paths.setdefault(original.file, []).append(path)
        return paths

    def expect(self, path: str) -> Version | None:
        if original := self._originals.get(path):
            file = original.file
        elif paths := self._paths_by_file.get(path):
            file, original = path, self._originals[paths[0]]
        else:
            return None
        if file not in self._unchecked and not is_url(file):
            self._compare(file)  # now, so that a harmless version costs no second reading
        self._unchecked.add(file)
        return original.version

    def check(self) -> None:
        """Raises ChangedError unless all that was read so far came from the files as hashed."""
        for path, key in self._files.items():
            if path.exists() and key_of(path) != key:  # the client alone may need it
                raise ChangedError(path)
        if touched := [file for file in sorted(self._unchecked) if not self._compare(file)]:
            raise TouchedError(touched[0])
        self._unchecked.clear()

    def _compare(self, file: str) -> bool:
        """Whether the file's version is a known one. If not, its content must be the same."""
        is_known = True
        with ReadScope():
            version = version_of(file)
            for path in self._paths_by_file[file]:
                original = self._originals[path]
                if version != original.version and (original, version) not in _HARMLESS:
                    if describe(path).digest != original.digest:
                        raise ChangedError(file)
                    _HARMLESS.add((original, version))
                    is_known = False
        return is_known
