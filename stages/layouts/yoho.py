"""YOHO: enroll/ and verify/, then speaker/session/26_81_57.wav. A test is a session's phrases."""

import re
from collections import defaultdict
from pathlib import Path

from ...cluster.errors import InputError
from .files import is_audio, one_of_each, walk
from .source import Options, Row, Source

ROLES = {"enroll": "enrol", "enrol": "enrol", "verify": "test"}
LIUS_BACKGROUND_SHARE = 20 / 138


def read(folder: Path, role: str, options: Options) -> Source:
    files, left_out = one_of_each([file for file in walk(folder) if is_audio(file)])
    rows, tests = [], defaultdict(list)
    for file in files:
        part, speaker, session = ("", "", *file.parent.parts)[-3:]
        part = part.lower()
        if part not in ROLES or not re.fullmatch(r"\d\d_\d\d_\d\d", file.stem):
            left_out.append((str(file), "not named like enroll/101/1/26_81_57.wav"))
            continue
        sitting = f"{speaker}/{part}/{session}"
        name, text = f"{sitting}/{file.stem}", file.stem
        rows.append(Row(name, str(file), speaker, f"{part}/{session}", ROLES[part], text=text))
        if ROLES[part] == "test":
            tests[sitting].append(name)
    if not rows:
        raise InputError(
            f"{folder} has no files such as enroll/101/1/26_81_57.wav or "
            "verify/101/528/62_31_53.wav. Give the folder that holds enroll and verify."
        )
    return Source(
        rows,
        "each folder below a speaker's",
        groups=dict(tests),
        left_out=left_out,
        background_share=LIUS_BACKGROUND_SHARE,
    )
