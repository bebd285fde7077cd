"""NIST's keys: a label for each trial, or the true speaker of each segment and model."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from pathlib import Path

from ...cluster.errors import InputError
from . import nist_columns
from .files import Faults
from .nist_lists import (
    NO_SEGMENT,
    ListEntry,
    Segment,
    find_columns,
    header_of,
    read_entries,
    records,
)
from .nist_release import Release
from .source import Options

KEY = r"(?<![a-z])((trial|model)?keys?|answers?|ans)(?![a-z])"
MODEL_KEY = r"model[._-]?key"
LIST_SUFFIX = r"|\.(key|ans|txt|csv|tsv|tbl|lst|v?\d\w*)"
NAME_COLUMNS = (
    "Give the key with --key FILE and name its columns, like --key-columns model,segment,label\n"
    "or, if it gives each segment's true speaker, --key-columns segment=1,speaker=6."
)
CONTRADICTION = (
    "an answer that contradicts an earlier one",
    "Choose the key with --key FILE, or name its side with --key-columns.",
)


@dataclass(frozen=True)
class Needs:
    """What the keys are read for. All else in them is passed over."""

    models: Container[str]
    segments: Container[str]
    lists: Sequence[Path]  # the indexes and training lists, whose own keys are asked first
    labels: bool = True
    every_trial: bool = False  # there is no index, so the trials are the key's


@dataclass
class Keys:
    candidates: list[Path]
    used: set[Path] = field(default_factory=set)
    of_trials: dict[tuple[str, Segment], ListEntry] = field(default_factory=dict)
    of_segments: dict[Segment, list[ListEntry]] = field(default_factory=dict)  # two, if summed
    of_models: dict[str, ListEntry] = field(default_factory=dict)

    def add(self, key: ListEntry, faults: Faults) -> None:
        self.used.add(key.path)
        if key.segment is NO_SEGMENT:
            self.of_models.setdefault(key.model, key)
        elif key.is_answer:
            first = self.of_trials.setdefault((key.model, key.segment), key)
            if first.label and key.label and first.label != key.label:
                key.refuse(faults, *CONTRADICTION)
        elif not (others := self.of_segments.setdefault(key.segment, [])):
            others.append(key)
        elif all(other.speaker != key.speaker for other in others):
            others.append(key)
            if not (key.summed and others[0].summed):
                key.refuse(faults, *CONTRADICTION)

    def answer(self, trial: ListEntry) -> ListEntry | None:
        found = (self.of_trials.get((trial.model, each)) for each in _spellings(trial))
        return next(filter(None, found), None)

    def heard_in(self, entry: ListEntry) -> list[ListEntry]:
        """Returns the lines that give the true speakers of an entry's segment."""
        if not self.of_segments:
            return []
        return next(filter(None, map(self.of_segments.get, _spellings(entry))), [])


def _spellings(entry: ListEntry) -> list[Segment]:
    """Returns the ways in which a key may name an entry's segment.

    Where the audio has one channel, a key may give a side that the index does not, or none.
    """
    name, side = entry.segment
    return [entry.segment, *(Segment(name, other) for other in ([""] if side else "AB"))]


def read_keys(release: Release, options: Options, needs: Needs) -> Keys:
    """Reads the keys.

    One that the user named must be understood; one that was found may be of another kind.
    """
    paths = list(options.keys) or _found(release, needs.lists)
    given = options.key_columns or ("",)
    if len(given) not in (1, len(paths)) or (options.key_columns and not paths):
        raise InputError("--key-columns is given once for all keys, or once for each --key FILE.")
    keys, faults = Keys(paths), Faults()
    for path, named in zip(paths, cycle(given)):
        chosen = bool(named or options.keys)
        columns = _columns(path, named, needs)
        if "label" in columns and not needs.labels:
            continue
        if "label" in columns or chosen or _is_of_models(columns):
            for key in _relevant_entries(path.absolute(), columns, needs, faults, chosen=chosen):
                keys.add(key, faults)
        faults.raise_any()
        if chosen and path.absolute() not in keys.used:
            raise InputError(
                f"{path}: cannot tell which columns label the trials, or it is about other "
                f"models and segments. {NAME_COLUMNS}"
            )
    if options.keys and not keys.of_models:
        # Naming the key of the trials does not forgo the key of the models.
        for path in _found(release, needs.lists):
            if _is_of_models(columns := _columns(path, "", needs)):
                for key in _relevant_entries(path, columns, needs, faults, chosen=False):
                    keys.add(key, faults)
        faults.raise_any()
    return keys


def _found(release: Release, lists: Sequence[Path]) -> list[Path]:
    """Finds the release's keys.

    Those named after our lists come first, since a trial may be in other keys too.
    """
    stems = {path.stem.lower() for path in lists}
    files = [file for file in release.files if _looks_like_key(file.relative_to(release.folder))]
    return sorted(files, key=lambda file: stems.isdisjoint(re.split("[._]", file.name.lower())))


def _looks_like_key(path: Path) -> bool:
    name = path.as_posix().lower()
    readable = re.fullmatch(LIST_SUFFIX, path.suffix.lower()) and "readme" not in name
    return bool(readable and re.search(KEY, name))


def _columns(path: Path, named: str, needs: Needs) -> list[str]:
    if not named and re.search(MODEL_KEY, path.name.lower()):
        first = next((fields for _, fields in records(path) if fields[0] in needs.models), [])
        columns = header_of(path)
        if first and not (len(columns) == len(first) and {"model", "speaker"} <= set(columns)):
            columns = nist_columns.model_key_columns(first)
    else:
        guess = partial(nist_columns.key_columns, models=needs.models, segments=needs.segments)
        columns = find_columns(path, named, guess)
    if not named and "label" not in columns and {"model", "speaker"} <= set(columns):
        return [name if name in ("model", "speaker", "sex") else "-" for name in columns]
    return columns


def _is_of_models(columns: list[str]) -> bool:
    return {"model", "speaker"} <= set(columns) and "segment" not in columns


def _relevant_entries(
    path: Path, columns: list[str], needs: Needs, faults: Faults, *, chosen: bool
) -> Iterable[ListEntry]:
    """Returns the entries that say something about our models and segments."""
    read = partial(read_entries, path, columns, faults, "--key-columns")
    if needs.every_trial and "label" in columns:
        return read() if chosen or any(read(models=needs.models)) else ()
    return (
        key
        for key in read(models=needs.models)
        if (key.is_answer or key.speaker or not key.scored)
        and (key.segment is NO_SEGMENT or key.segment.name in needs.segments)
    )
