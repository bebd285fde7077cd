"""Copies and links among a source's recordings, which would put one on both sides of a trial."""

import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import pandas as pd
from toolz import groupby

from ..audio.recording import CHANNEL_NAMES
from ..formats.files import opened
from .source import Row, Source

SAMPLE_BYTES = 4096
KEPT_FIRST = ("enrol", "", "test", "background")


def without_copies(source: Source) -> Source:
    """Keeps one copy of each recording, if its speaker is sure, before trials are made."""
    reasons = {}
    for kept, copy in _copies(source.rows):
        if copy.role != "background" and len({kept.speaker, copy.speaker} - {""}) > 1:
            why = "the same recording is filed under two speakers"
            reasons[kept], reasons[copy] = f"{why}: {copy.path}", f"{why}: {kept.path}"
        else:
            reasons.setdefault(copy, f"a copy of another recording: {kept.path}")
    return _without(source, reasons)


def without_leaking_copies(source: Source) -> Source:
    """Drops the given trials that test a model on a copy of its own audio.

    Copies in the background are dropped too. Other copies stay, since the trials name them.
    """
    assert source.trials is not None
    groups_of = defaultdict(list)
    for group, names in source.groups.items():
        for name in names:
            groups_of[name].append(group)
    reasons, leaking = {}, set()
    for kept, copy in _copies([row for row in source.rows if row.role]):
        if copy.role == "background":
            reasons.setdefault(copy, f"a copy of another recording: {kept.path}")
            continue
        for enrolled, heard in ((kept, copy), (copy, kept)):
            models = [enrolled.utterance, *groups_of[enrolled.utterance]]
            if enrolled.role == "enrol":
                models.append(enrolled.speaker)
            leaking.update(product(models, [heard.utterance, *groups_of[heard.utterance]]))
    if leaking:
        pairs = pd.MultiIndex.from_frame(source.trials[["model", "test"]])
        bad, why = pairs.isin(leaking), "a trial with copies of one recording on both sides"
        left_out = [(f"{model} {test}", why) for model, test in pairs[bad]]
        source = replace(source, trials=source.trials[~bad], left_out=source.left_out + left_out)
    return _without(source, reasons)


def _without(source: Source, reasons: dict[Row, str]) -> Source:
    gone = {row.utterance for row in reasons}
    groups = {
        group: [name for name in names if name not in gone]
        for group, names in source.groups.items()
    }
    return replace(
        source,
        rows=[row for row in source.rows if row not in reasons],
        groups={group: names for group, names in groups.items() if names},
        left_out=source.left_out + [(row.path, why) for row, why in reasons.items()],
    )


def _copies(rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Yields pairs of rows that share audio under two paths, with the one to keep first."""
    by_path = groupby(lambda row: row.path, rows)
    for paths in identical_files(by_path):
        # "take" comes before "take copy" and "take (1)".
        alike = sorted(
            (row for path in paths for row in by_path[path]),
            key=lambda row: (KEPT_FIRST.index(row.role), len(row.path), row.path),
        )
        for first, second in combinations(alike, 2):
            if first.path != second.path and _overlap(first, second):
                yield first, second


def _overlap(*rows: Row) -> bool:
    channels = {CHANNEL_NAMES.get(row.channel.lower(), 0) for row in rows}
    start = max(float(row.start or 0) for row in rows)
    return len(channels) == 1 and start < min(float(row.end or math.inf) for row in rows)


def identical_files(paths: Iterable[str]) -> list[list[str]]:
    """Finds sets of local files with the same bytes.

    Only files that are alike so far are read on.
    """
    sets = [[path for path in paths if os.path.isfile(path) and os.path.getsize(path)]]  # noqa: PTH113, PTH202
    with ThreadPoolExecutor(8) as pool:
        for mark in (os.path.getsize, _middle, _whole):
            split = pool.map(partial(groupby, mark), sets)
            sets = [alike for groups in split for alike in groups.values() if len(alike) > 1]
    return sets


def _middle(path: str) -> bytes:
    """Hashes the middle of a file, since many files start with the same header and silence."""
    with opened(path) as file:
        file.seek(file.seek(0, os.SEEK_END) // 2)
        return hashlib.sha256(file.read(SAMPLE_BYTES)).digest()


def _whole(path: str) -> bytes:
    with opened(path) as file:
        return hashlib.file_digest(file, "sha256").digest()  # pyright: ignore[reportArgumentType]
