"""Trials among a user's own recordings, scored by a system, for its calibration."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...cluster.errors import InputError, UnusableError
from ...cluster.keys import key_of
from ...stages.corpus import Corpus, check_audio, read_utterances, with_voice_tracks
from ...stages.data.dataset import locate
from ...stages.data.recordings import describe
from ...stages.data.utterances import Utterance
from ...stages.scoring.trials import ScoredTrials, Side, trials_among
from .calibration import Quality
from .fitting import FEWEST_SPEAKERS
from .recordings import AudioRecord, notes_on_bad_files
from .scoring import Scoring, Voice

MOST_RECORDINGS = 2000  # whose pairs are two million, and whose values take up to a gigabyte
NO_COLUMN = "none"


@dataclass(frozen=True)
class OwnTrials:
    trials: ScoredTrials  # with raw scores
    names: np.ndarray  # (2, trials): of each one's model and test
    sample: tuple[list[float], list[Quality]]  # the recordings' seconds of speech, and qualities
    notes: list[str]


class Choices(NamedTuple):
    """See `System.calibrate`."""

    same: str | None
    enrolments: bool | None
    skip_bad_files: bool


def own_trials(scoring: Scoring, folder: str, trained_on: set[str], choices: Choices) -> OwnTrials:
    same, enrolments, skip_bad_files = choices
    corpus, notes = read_utterances(folder), []
    if same and (same := same.lower()) != NO_COLUMN and same not in corpus.utterances:
        raise InputError(f"--same {same}: the corpus has no such column.")
    rows = _sample(_unknown_speakers(_located(corpus), trained_on, notes), notes)
    usable = _usable(scoring, rows, notes, skip_bad_files)
    rows, tests = rows.iloc[[*usable]], [*usable.values()]
    sides = _sides(rows, _matched_column(rows, same, notes))
    members = _enrolments(rows, enrolments, notes)
    if members is None:
        members, tested = [[at] for at in range(len(rows))], np.arange(len(rows))
        listed = trials_among(sides, None, with_unmatched=True)
    else:
        tested = np.flatnonzero(rows["role"] != "enrol")
        models = [_joined([sides[at] for at in each]) for each in members]
        listed = trials_among(models, [sides[at] for at in tested], with_unmatched=True)
    if not listed.matched.any():
        raise InputError(" ".join([f"{folder} gives no trials to calibrate on.", *notes]))
    at_model, at_test = listed.pairs.rows, tested[listed.pairs.columns]
    models = [_model(scoring, [tests[at] for at in each]) for each in members]
    scores = scoring.raw_scores(models, tests, at_model, at_test)
    seconds, ids = np.array([each.seconds for each in tests]), rows.index.to_numpy()
    of_models = np.array([seconds[each].sum() for each in members])
    names = np.array([ids[m[0]] if len(m) == 1 else rows["speaker"].iloc[m[0]] for m in members])
    lengths = np.stack([of_models[at_model], seconds[at_test]])
    return OwnTrials(
        ScoredTrials(scores, listed.speakers, listed.matched, lengths),
        np.stack([names.astype(object)[at_model], ids[at_test]]),
        (seconds.tolist(), [each.quality for each in tests]),
        notes,
    )


def _matched_column(rows: pd.DataFrame, same: str | None, notes: list[str]) -> str | None:
    """By default it is the sex, if that is given and leaves enough speakers to meet each other."""
    if same is None and "sex" in rows:
        n_speakers = rows[rows["sex"] != ""].groupby("sex", observed=True)["speaker"].nunique()
        if n_speakers.max() >= FEWEST_SPEAKERS and n_speakers.sum() > rows["speaker"].nunique() / 2:
            notes.append("Impostors are of the speaker's sex. `--same none` takes all.")
            return "sex"
    return None if same == NO_COLUMN else same


def _sides(rows: pd.DataFrame, same: str | None) -> list[Side]:
    kinds = rows[same] if same else [""] * len(rows)
    columns = rows["utterance"], pd.factorize(rows["speaker"])[0], kinds, rows["session"]
    return [
        Side((utterance,), int(speaker), kind, frozenset({session}))
        for utterance, speaker, kind, session in zip(*columns, strict=True)
    ]


def _enrolments(
    rows: pd.DataFrame, wanted: bool | None, notes: list[str]
) -> list[list[int]] | None:
    """The rows of each speaker's model. By default, if enough speakers have tests as well."""
    enrols, speakers = (rows["role"] == "enrol").to_numpy(), rows["speaker"].to_numpy()
    if wanted is None and len({*speakers[enrols]} & {*speakers[~enrols]}) >= FEWEST_SPEAKERS:
        notes.append("Each speaker's enrol rows make one model. `--no-enrolments` pairs all rows.")
    elif not wanted:
        return None
    return [
        np.flatnonzero(enrols & (speakers == s)).tolist() for s in dict.fromkeys(speakers[enrols])
    ]


def _joined(sides: list[Side]) -> Side:
    return sides[0]._replace(sessions=frozenset(chain.from_iterable(s.sessions for s in sides)))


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
    scoring: Scoring, rows: pd.DataFrame, notes: list[str], skip_bad_files: bool
) -> dict[int, Voice]:
    cells = {name: rows[name].astype(str).tolist() for name in scoring.data.columns if name in rows}
    labels = ({name: own[at] for name, own in cells.items()} for at in range(len(rows)))
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        results = [*threads.map(partial(_processed, scoring), rows["utterance"], labels)]
    notes += notes_on_bad_files([each for each in results if isinstance(each, str)], skip_bad_files)
    return {at: each for at, each in enumerate(results) if isinstance(each, Voice)}


def _processed(scoring: Scoring, utterance: Utterance, labels: dict[str, str]) -> Voice | str:
    """What scoring needs of a recording and its measures, or why it has none."""
    whole = Voice((utterance.cached(),))
    try:
        essentials = scoring.essentials(whole, as_test=True)
        record = AudioRecord.of(utterance, "", *scoring.speech_seconds(whole))
        quality = scoring.with_quality(whole).quality
        return Voice((utterance,), essentials, labels, (record,), quality=quality)
    except InputError as error:
        if not isinstance(error.__cause__, UnusableError):
            raise
        return str(error)


def _model(scoring: Scoring, recordings: list[Voice]) -> Voice:
    if len(recordings) == 1:
        return recordings[0]
    group = tuple(chain.from_iterable(each.group for each in recordings))
    return Voice(group, scoring.essentials(Voice(group)))
