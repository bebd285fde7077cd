"""YOHO: enroll/ and verify/, then speaker/session/26_81_57.wav. A test is a session's phrases."""

import re
from collections import defaultdict
from pathlib import Path

from ...cluster.errors import InputError
from .files import audio_among, walk
from .source import Options, Row, Source

ROLES = {"enroll": "enrol", "enrol": "enrol", "train": "enrol", "verify": "test", "test": "test"}
LIUS_BACKGROUND_SHARE = 20 / 138


def read(folder: Path, role: str, options: Options) -> Source:
    files, left_out = audio_among(walk(folder))
    rows, tests = [], defaultdict(list)
    for file in files:
        part, speaker, session = ("", "", *file.parent.parts)[-3:]
        if not re.fullmatch(r"\d\d_\d\d_\d\d", file.stem):
            left_out.append((str(file), "not named by a prompt, like 26_81_57.wav"))
            continue
        # A copy that has lost the two folders gets a protocol like any other source.
        own_role = ROLES.get(part.lower(), "")
        session = f"{part.lower()}/{session}" if own_role else session
        name = f"{speaker}/{session}/{file.stem}"
        rows.append(Row(name, str(file), speaker, session, own_role, text=file.stem))
        if own_role != "enrol":
            tests[f"{speaker}/{session}"].append(name)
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
