"""Trials among a user's own recordings, scored by a system, for its calibration."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from ...cluster.errors import InputError, UnusableError
from ...cluster.keys import key_of
from ...stages.corpus import Corpus, check_audio, read_utterances, with_voice_tracks
from ...stages.data.dataset import locate
from ...stages.data.recordings import describe
from ...stages.data.utterances import Group, Utterance, singly
from .scoring import CachedUtterances, Scoring

MOST_RECORDINGS = 2000  # whose pairs are two million, and whose values take up to a gigabyte
FILES_LISTED = 10


@dataclass(frozen=True)
class Trials:
    scores: np.ndarray
    speakers: np.ndarray  # (2, trials)
    speech_seconds: list[float]
    notes: list[str]


def own_trials(
    scoring: Scoring,
    folder: str,
    trained_on: set[str],
    *,
    same: str | None,
    enrolments: bool,
    skip_bad_files: bool,
) -> Trials:
    corpus, notes = read_utterances(folder), []
    if same and (same := same.lower()) not in corpus.utterances:
        raise InputError(f"--same {same}: the corpus has no such column.")
    rows = _sample(_unknown_speakers(_located(corpus), trained_on, notes), notes)
    usable = _usable(scoring, rows["utterance"].tolist(), notes, skip_bad_files)
    rows, tests = rows.iloc[[*usable]], [cached for cached, _ in usable.values()]
    speakers = pd.factorize(rows["speaker"])[0]
    members, wanted = _pairs(rows, speakers, enrolments)
    if same:
        values = pd.factorize(rows[same])[0]
        wanted &= values[[each[0] for each in members]][:, None] == values
    if not wanted.any():
        raise InputError(" ".join([f"{folder} gives no trials to calibrate on.", *notes]))
    labels = {name: rows[name].astype(str) for name in scoring.data.columns if name in rows}
    for at, test in enumerate(tests):
        tests[at] = replace(test, labels={name: cells.iloc[at] for name, cells in labels.items()})
    models = [_model(scoring, [tests[at] for at in each]) for each in members]
    at_model, at_test = np.nonzero(wanted)
    scores = scoring.score(models, tests, at_model, at_test)
    owners = np.stack([speakers[[each[0] for each in members]][at_model], speakers[at_test]])
    return Trials(scores, owners, [seconds for _, seconds in usable.values()], notes)


def _located(corpus: Corpus) -> pd.DataFrame:
    """The rows that name their speaker, with an `utterance` each. A copy of one counts once."""
    rows = corpus.utterances[corpus.utterances["speaker"] != ""].sort_index()
    recordings = {path: describe(path) for path in rows["path"].unique()}
    infos = {path: each.info for path, each in recordings.items() if each.info}
    corpus = with_voice_tracks(corpus, infos)
    check_audio(corpus, infos)
    rows = corpus.utterances.loc[rows.index]
    columns = (rows[name].tolist() for name in ("path", "channel", "start", "end", "text"))
    utterances = [
        locate(f"own {at}", path, recordings[path], *rest)
        for at, (path, *rest) in enumerate(zip(*columns, strict=True))
    ]
    return rows.assign(
        utterance=pd.Series(utterances, rows.index, object),
        name=[each.name for each in utterances],
        fingerprint=[each.fingerprint for each in utterances],
        session=[
            session or recordings[path].digest
            for session, path in zip(rows["session"], rows["path"], strict=True)
        ],
    ).drop_duplicates("fingerprint")


def _unknown_speakers(rows: pd.DataFrame, trained_on: set[str], notes: list[str]) -> pd.DataFrame:
    known = rows["speaker"][rows["fingerprint"].isin(trained_on)].unique()
    if len(known):
        notes.append(f"Left out {len(known):,} speakers, since the system was trained on them.")
    return rows[~rows["speaker"].isin(known)]


def _sample(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Of each speaker about as many as of any other, from as many sessions as can be."""
    if len(rows) <= MOST_RECORDINGS:
        return rows
    notes.append(f"Used {MOST_RECORDINGS:,} of the {len(rows):,} recordings.")
    rows = rows.iloc[np.argsort(rows.groupby(["speaker", "session"]).cumcount(), kind="stable")]
    # Two at a time, so that even where speakers are many each has a target trial.
    turns = rows.groupby("speaker").cumcount() // 2
    return rows.iloc[
        np.lexsort([rows["speaker"].map(key_of), turns])[:MOST_RECORDINGS]
    ].sort_index()


def _usable(
    scoring: Scoring, utterances: list[Utterance], notes: list[str], skip_bad_files: bool
) -> dict[int, tuple[CachedUtterances, float]]:
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        results = [*threads.map(partial(_processed, scoring), singly(utterances))]
    if bad := [each for each in results if isinstance(each, str)]:
        if not skip_bad_files:
            raise InputError("\n  ".join([
                f"{len(bad):,} of the recordings cannot be used. Mend them, or --skip-bad-files:",
                *bad[:FILES_LISTED],
            ]))  # fmt: skip
        notes.append(f"Left out {len(bad):,} recordings that cannot be used, such as {bad[0]}")
    return {at: each for at, each in enumerate(results) if not isinstance(each, str)}


def _processed(scoring: Scoring, group: Group) -> tuple[CachedUtterances, float] | str:
    """What scoring needs of a recording and its seconds of speech, or why it has none."""
    whole = CachedUtterances(group)
    try:
        essentials = scoring.essentials(whole, as_test=True)
        return CachedUtterances(group, essentials), scoring.speech_seconds(whole)[0]
    except InputError as error:
        if not isinstance(error.__cause__, UnusableError):
            raise
        return str(error)


def _pairs(
    rows: pd.DataFrame, speakers: np.ndarray, enrolments: bool
) -> tuple[list[np.ndarray], np.ndarray]:
    """The rows of each model, and (models, rows): which rows each is tested on."""
    sessions = rows.groupby(["speaker", "session"]).ngroup().to_numpy()
    if not enrolments:
        return [*np.arange(len(rows))[:, None]], np.triu(sessions[:, None] != sessions)
    enrols = (rows["role"] == "enrol").to_numpy()
    members = [np.flatnonzero(enrols & (speakers == each)) for each in np.unique(speakers[enrols])]
    wanted = [~enrols & ~np.isin(sessions, sessions[each]) for each in members]
    return members, np.array(wanted, bool).reshape(len(members), len(rows))


def _model(scoring: Scoring, recordings: list[CachedUtterances]) -> CachedUtterances:
    if len(recordings) == 1:
        return recordings[0]
    group = tuple(chain.from_iterable(each.group for each in recordings))
    return CachedUtterances(group, scoring.essentials(CachedUtterances(group)))
