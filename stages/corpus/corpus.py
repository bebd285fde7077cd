"""A corpus folder, read and checked as a whole before any work starts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...cluster.errors import InputError, counted
from ..audio import AudioInfo, probe
from ..audio.recording import OVERSHOOT_SECONDS
from .leaks import check_leaks
from .locations import absolute, require_table
from .members import Members, checked_groups, resolve_members
from .problems import Problems
from .sides import with_sides
from .tables import Table
from .trials import checked_trials
from .utterances import checked_utterances

MOST_HEADERS_ON_FAILURE = 5000  # so that a refusal stays quick


@dataclass(frozen=True, eq=False)
class Corpus:
    """A corpus's tables, once they are checked.

    `utterances` is indexed by id. It has `path` (absolute, or a URL), `speaker`, `role`, `sex`
    (m, f or empty), `session`, `text`, `channel` (from 0; -1 if not given), `start` and `end`
    (seconds, or NaN), `as_background` (true for enrol rows that train the background too), and
    the user's other columns as text.

    `trials` is in the file's order, with categorical `model` and `test`, boolean `target` unless
    the evaluation is blind, and other columns as conditions. `models` and `tests` give the
    utterances of each id in the trials, in the order of those categories.
    """

    folder: str
    utterances: pd.DataFrame
    trials: pd.DataFrame
    models: Members
    tests: Members
    listing: Table  # the utterances again, by line
    trial_listing: Table  # and the trials

    def where(self, utterance: str) -> str:
        """Returns the file and line of an utterance, for a message."""
        return self.listing.where(self.listing.rows.index[self.utterances.index.get_loc(utterance)])


def read_corpus(
    folder: str | Path, *, background_for: Sequence[str] = (), needs_audio: bool = True
) -> Corpus:
    """Reads a folder or URL. Raises one InputError that lists every problem of its tables.

    `background_for` names the stages that need it to have a background. Without `needs_audio`,
    the rows' files may be missing, and so may the column `path`.
    """
    folder, problems = absolute(folder), Problems()
    require_table(folder, "utterances")
    utterances = trials = groups = None
    with problems.caught():
        utterances = checked_utterances(folder, problems, needs_audio=needs_audio)
        groups = checked_groups(folder, utterances, problems)
    with problems.caught():
        trials = checked_trials(require_table(folder, "trials"), problems)
    if utterances is None or trials is None or groups is None:
        raise problems.error()
    models, tests = resolve_members(trials, utterances, groups, problems)
    if background_for:
        _check_background(utterances, background_for, problems)
    check_leaks(utterances, trials, models, tests, problems)
    if problems:
        # A run reads the headers only of a sound corpus. Their problems belong in this list too.
        headers = _first_headers(utterances)
        _check_headers(with_sides(utterances, headers), headers, problems)
        raise problems.error()
    by_id = utterances.rows.set_index("utterance")
    in_order = trials.rows.reset_index(drop=True)
    return Corpus(folder, by_id, in_order, models, tests, utterances, trials)


def _check_background(utterances: Table, stages: Sequence[str], problems: Problems) -> None:
    rows = utterances.rows
    if len(rows) and not ((rows["role"] == "background") | rows["as_background"]).any():
        problems.note(
            f"{utterances.source}: no row has the role background, which is needed to train "
            f"{', '.join(stages)}. Add recordings of speakers who are in no trial, or run a "
            "trained system in place of the recipe. If there are no speakers to spare, add a "
            "column as_background with yes in the enrol rows: they will train the background "
            "model too."
        )


def read_utterances(folder: str | Path) -> Corpus:
    """Reads a corpus without trials, for work that needs only utterances.tsv."""
    folder, problems = absolute(folder), Problems()
    utterances = checked_utterances(folder, problems)
    problems.raise_any()
    trials = pd.DataFrame({"model": [], "test": []}, dtype=str).astype("category")
    by_id = utterances.rows.set_index("utterance")
    return Corpus(folder, by_id, trials, {}, {}, utterances, Table("", trials))


def with_voice_tracks(corpus: Corpus, infos: Mapping[str, AudioInfo]) -> Corpus:
    """Gives a channel to each row that names none, if its file has only one voice track."""
    if (listing := with_sides(corpus.listing, infos)) is corpus.listing:
        return corpus
    problems = Problems()
    check_leaks(listing, corpus.trial_listing, corpus.models, corpus.tests, problems)
    problems.raise_any()
    return replace(corpus, utterances=listing.rows.set_index("utterance"), listing=listing)


def check_audio(corpus: Corpus, infos: Mapping[str, AudioInfo]) -> None:
    """Checks the rows against their files' headers, given by path. Other rows are passed over."""
    problems = Problems()
    _check_headers(corpus.listing, infos, problems)
    problems.raise_any()


def check_copies(corpus: Corpus, digests: Mapping[str, str]) -> None:
    """Looks for leaks again, with copies and links as one recording. `digests` are by path."""
    if len(set(digests.values())) < len(digests):
        problems, tables = Problems(), (corpus.listing, corpus.trial_listing)
        check_leaks(*tables, corpus.models, corpus.tests, problems, digests)
        problems.raise_any()


def _first_headers(utterances: Table) -> dict[str, AudioInfo]:
    headers = {}
    for path in utterances.rows["path"].unique()[:MOST_HEADERS_ON_FAILURE]:
        with suppress(InputError):
            headers[path] = probe(path)
    return headers


def _check_headers(table: Table, infos: Mapping[str, AudioInfo], problems: Problems) -> None:
    rows, show = table.rows, ["utterance", "path"]
    headers = [*map(infos.get, rows["path"].tolist())]
    channels = np.array([header.channels if header else np.nan for header in headers])
    seconds = np.full(len(rows), np.nan)
    for row in np.flatnonzero(rows["start"].notna() | rows["end"].notna()).tolist():
        if header := headers[row]:
            seconds[row] = header.seconds

    def has_channels(row: int) -> str:
        return counted(int(channels[row]), "channel")

    def has_seconds(row: int) -> str:
        span = (f"{name} {rows[name].iloc[row]:g}" for name in ("start", "end"))
        given = ", ".join(time for time in span if not time.endswith("nan"))
        return f"{given}; the file lasts {seconds[row]:g} s"

    bad = (channels > 1) & (rows["channel"] < 0)
    cure = "Say in a 'channel' column which one holds the speaker: A, B or a number from 1."
    problems.add(table, bad, "several channels and no side given", show, cure, has_channels)
    bad, cure = rows["channel"] >= channels, "Channels count from 1: A is 1 and B is 2."
    problems.add(table, bad, "a channel that the file lacks", show, cure, has_channels)
    bad = (rows["start"] >= seconds) | (rows["end"] > seconds + OVERSHOOT_SECONDS)
    cure = "Give start and end in seconds, and check that the file is whole."
    problems.add(table, bad, "a span past the end of the file", show, cure, has_seconds)
