"""TIMIT: TRAIN/ and TEST/, then DR8/FBCG1/SX442.WAV with its .PHN, .WRD and .TXT."""

import re
from pathlib import Path

from ...cluster.errors import InputError
from .files import numbered_lines, sex_of, walk
from .source import Options, Row, Source


def read(folder: Path, role: str, options: Options) -> Source:
    files = {str(file).lower(): file for file in walk(folder)}
    rows = []
    for key, file in files.items():
        if not (found := re.search(r"/([mf]\w+/s[aix]\d+)\.(wav|sph|flac)$", key)):
            continue
        stem, speaker = key[: found.end(1)], file.parent.name.lower()
        training = file.parent.parent.parent.name.lower() == "train"
        rows.append(
            Row(
                found[1].replace("/", "-"),
                str(file),
                speaker,
                session="1",
                role="background" if training else "",
                sex=sex_of(speaker[0]),
                text=_text(files.get(f"{stem}.wrd") or files.get(f"{stem}.txt")),
                labels=str(files.get(f"{stem}.phn", "")),
            )
        )
    if not rows:
        raise InputError(
            f"{folder} has no files such as DR8/FBCG1/SX442.WAV. "
            "Give the folder that holds TRAIN and TEST, or one of them."
        )
    if all(row.role for row in rows):  # TRAIN alone: some of its speakers have to be evaluated
        rows = [row._replace(role="") for row in rows]
    return Source(rows, "all of a speaker's sentences, which were read in one sitting")


def _text(path: Path | None) -> str:
    """Returns the words of a .WRD or .TXT file, whose lines start with two times."""
    lines = numbered_lines(path) if path else ()
    spoken = " ".join(word for _, line in lines for word in line.split()[2:])
    return " ".join(re.findall(r"[\w'-]*\w[\w'-]*", spoken.lower()))
