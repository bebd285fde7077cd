"""The files of one of NIST's releases, and which of the user's lists are about it."""

import os.path
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path

from toolz import groupby

from ...cluster.errors import some_of
from .files import Faults, audio_among, sex_of, walk
from .nist_columns import segment_name
from .nist_lists import LINES_TO_GUESS_FROM, ListEntry, records
from .source import Options

TRAINING = r".*(\.trn|enroll?ments?\.tsv)"
INDEX = r".*(\.ndx|trials\.tsv)"
SEX_IN_NAME = re.compile(r"(?<![a-z])(fe)?males?(?![a-z])|(?<![a-z])[mf](?![a-z])")


class Release:
    """The files below a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.files = folder, walk(folder)
        audio, _ = audio_among(self.files)
        self.audio: dict[str, list[Path]] = groupby(lambda file: file.stem.lower(), audio)

    def named(self, pattern: str) -> list[Path]:
        return [file for file in self.files if re.fullmatch(pattern, file.name.lower())]

    def folders_of(self, file: Path) -> list[str]:
        """Returns the names of the folders that hold it, from the innermost up to our own."""
        inside = file.is_relative_to(self.folder)
        below = file.relative_to(self.folder.parent).parent.parts if inside else [file.parent.name]
        return [name.lower() for name in reversed(below)]

    def sex_by_place(self, file: Path) -> str:
        found = (SEX_IN_NAME.search(name) for name in (file.name.lower(), *self.folders_of(file)))
        return next((sex_of(each[0][0]) for each in found if each), "")

    def find(self, entry: ListEntry, faults: Faults) -> Path | None:
        """Finds the audio of an entry's segment.

        Of several files by that name, it takes the nearest to the list.
        """
        name = entry.segment.name
        files = self.audio.get(name, [])
        by_depth = groupby(lambda f: len(Path(os.path.commonpath([f, entry.path])).parts), files)
        nearest = by_depth[max(by_depth)] if files else []
        if len(nearest) == 1:
            return nearest[0]
        if nearest:
            cure = "Give the folder of one task only, or remove the copies."
            faults.add(
                entry.path, entry.line, some_of(nearest), "several files for a segment", cure
            )
        else:
            cure = f"Put or link every disc below {self.folder}. Or name the list's columns."
            faults.add(entry.path, entry.line, name, "a segment that has no audio file", cure)
        return None


def own_options(release: Release, role: str, options: Options) -> Options:
    """Returns the options without the training lists and keys that are about another release.

    Each background has its own. The evaluation's folders share the rest, since the keys to one
    disc may lie on another.
    """
    folders = {folder.resolve(): its for folder, its in options.nist_folders}
    folders[release.folder] = role
    if "background" not in folders.values():
        return options
    backgrounds = [folder for folder, its in folders.items() if its == "background"]
    homes = _homes([*options.training, *options.keys], sorted(folders, key=backgrounds.count))

    def is_own(file: Path) -> bool:
        if role == "background":
            return homes.get(file) == release.folder
        return homes.get(file) not in backgrounds

    training, keys = (tuple(filter(is_own, each)) for each in (options.training, options.keys))
    key_columns = options.key_columns
    if len(key_columns) == len(options.keys):
        key_columns = tuple(compress(key_columns, map(is_own, options.keys)))
    elif not keys and (options.keys or role == "background"):
        key_columns = ()
    columns_apply = training or (role != "background" and not options.training)
    return replace(
        options,
        training=training,
        training_columns=options.training_columns if columns_apply else "",
        keys=keys,
        key_columns=key_columns,
    )


def _homes(files: Sequence[Path], folders: Sequence[Path]) -> dict[Path, Path]:
    """Returns each list's release: the folder that holds it, or the one whose ids it names most."""
    homes = {}
    for file in files:
        places = (file.absolute(), file.resolve())
        if holders := [each for each in folders if any(at.is_relative_to(each) for at in places)]:
            homes[file] = max(holders, key=lambda folder: len(folder.parts))
    if outside := [file for file in files if file not in homes]:
        ids = {folder: _ids_of(Release(folder)) for folder in folders}
        for file in outside:
            named = _ids_in(file)
            shared = {folder: len(named & ids[folder]) for folder in folders}
            if any(shared.values()):
                homes[file] = max(shared, key=shared.__getitem__)
                ids[homes[file]] |= named  # a training list tells whose the key of its models is
    return homes


def _ids_of(release: Release) -> set[str]:
    return set(release.audio).union(*map(_ids_in, release.named(TRAINING)))


def _ids_in(file: Path) -> set[str]:
    lines = islice(records(file), LINES_TO_GUESS_FROM)
    texts = {text for _, fields in lines for field in fields for text in field.split(",")}
    return {name for name in map(segment_name, texts) if len(name) > 1}
