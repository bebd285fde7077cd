"""The recordings that a user means by naming files and folders."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path

from ...cluster.errors import InputError
from ...stages.formats.files import absolute
from ...stages.layouts.files import is_audio, walk
from .recordings import Source


def audio_at(source: Source) -> Sequence[Source]:
    """The files with an audio suffix below a folder. Any other source stands for itself."""
    if not (isinstance(source, str | PathLike) and Path(source).is_dir()):
        return [source]
    if below := [str(file) for file in walk(Path(source)) if is_audio(file)]:
        return below
    raise InputError(f"{source} has no audio files. Name the files, if their suffix is rare.")


def audio_files(given: Sequence[str | PathLike[str]]) -> list[str]:
    """The files that are named, and those with an audio suffix below the folders, once each."""
    if not (files := [str(file) for each in given for file in audio_at(fspath(each))]):
        raise InputError("no audio was given.")
    return [*{absolute(file): file for file in files}.values()]
