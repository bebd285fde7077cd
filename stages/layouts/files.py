"""Finding the files of a corpus, and reading its lists."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from ...cluster.errors import InputError, some_of
from ..audio.containers import HEADERLESS
from ..corpus import Problems, Table, read_trials
from ..corpus.cells import SEXES, meaning
from ..corpus.tables import open_text

# Best first: of two files that differ only in suffix, one is a copy of the other.
AUDIO_SUFFIXES = (
    *(".sph", ".wav", ".flac", ".nist", ".wv1", ".aiff", ".aif", ".au"),
    *(".m4a", ".ogg", ".opus", ".mp3"),
    *(".w64", ".caf", ".wv", ".aifc", ".oga", ".webm", ".mka", ".mkv", ".mp4", ".aac", ".amr"),
    *(".3gp", ".wma", ".mp2", *(f".{suffix}" for suffix in HEADERLESS)),
)


def walk(folder: Path) -> list[Path]:
    """Lists every file below a folder, in order.

    Hidden ones are passed over; links are followed, but once.
    """
    files, seen, waiting = [], set(), [folder]
    for top in waiting:  # links wait, so that a folder goes by its own name where it can
        for parent, folders, names in os.walk(top, onerror=_unreadable):
            here = Path(parent)
            if (real := here.resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            waiting += [here / name for name in folders if (here / name).is_symlink()]
            files += [here / name for name in names if not name.startswith(".")]
    return sorted(files, key=str)


def _unreadable(error: OSError) -> None:
    raise InputError(f"cannot list {error.filename}: {error.strerror}. Check your access to it.")


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def one_of_each(files: Sequence[Path]) -> tuple[list[Path], list[tuple[str, str]]]:
    """Keeps one format of each recording, so that none is tested against its own copy."""
    rank = {suffix: place for place, suffix in enumerate(AUDIO_SUFFIXES)}
    kept: dict[str, Path] = {}
    copies = []
    for file in sorted(files, key=lambda file: rank.get(file.suffix.lower(), len(rank))):
        name = str(file).removesuffix(file.suffix) if is_audio(file) else str(file)
        if kept.setdefault(name, file) is not file:
            copies.append((str(file), "the same name is there in another format"))
    return sorted(kept.values(), key=str), copies


def audio_among(files: Sequence[Path]) -> tuple[list[Path], list[tuple[str, str]]]:
    """Returns the audio files, one format of each, and the other formats as they are left out."""
    return one_of_each([file for file in files if is_audio(file)])


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the number and stripped text of each line that is neither blank nor a comment."""
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if (text := line.strip()) and not text.startswith("#"):
                yield number, text


def sex_of(text: str) -> str:
    return meaning(text, SEXES) or ""


class Faults:
    """Gathers the lines of a source's lists that cannot be used, to name them all at once."""

    def __init__(self) -> None:
        self._found: dict[tuple[Path, str, str], dict[int, str]] = {}

    def add(self, path: Path, line: int, text: str, fault: str, cure: str) -> None:
        self._found.setdefault((path, fault, cure), {})[line] = text[:200]

    def raise_any(self) -> None:
        problems = Problems()
        for (path, fault, cure), lines in self._found.items():
            texts = pd.Series(lines, dtype=object)
            table = Table(str(path), texts.to_frame("found"))
            problems.add(table, texts.notna(), fault, ["found"], cure)
        problems.raise_any()


def read_trial_lists(paths: Sequence[Path]) -> pd.DataFrame | None:
    lists = [read_trials(path).rows for path in paths]
    if len({"target" in rows for rows in lists}) > 1:
        raise InputError(f"only some of {some_of(paths)} have labels. Label all or none.")
    return pd.concat(lists, ignore_index=True) if lists else None
