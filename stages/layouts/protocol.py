"""Roles and trials for a source that has none, drawn by name from a seed."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from toolz import groupby

from ...cluster.errors import InputError, counted
from .source import Options, Row, Source

FEWEST_TO_SPARE_SOME = 6  # speakers
ENOUGH_WITH_SESSIONS = 10  # speakers: then those of a single session are not evaluated


def _seeded_hash(seed: int, purpose: str, name: str) -> int:
    text = f"{seed}/{purpose}/{name}".encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def draw(sex_of: Mapping[str, str], count: int, seed: int, purpose: str) -> set[str]:
    """Draws `count` of the names, with each sex in proportion."""
    by_sex = groupby(sex_of.get, sorted(sex_of, key=lambda name: _seeded_hash(seed, purpose, name)))
    places = [
        ((place + 0.5) / len(names), sex, name)
        for sex, names in by_sex.items()
        for place, name in enumerate(names)
    ]
    return {name for _, _, name in sorted(places)[:count]}


def choose_roles(source: Source, options: Options, *, may_spare: bool) -> Source:
    """Sets speakers aside for the background, if `may_spare`, and splits the others by session."""
    open_rows = (row for row in source.rows if row.role != "background" and row.speaker)
    speakers = groupby(lambda row: row.speaker, open_rows)
    eligible = _eligible_speakers(speakers)
    background = _background(speakers, eligible, source, options) if may_spare else set()
    count = options.enrol_sessions or source.enrol_sessions
    enrolments = {name: _enrolment(speakers[name], count, options.seed) for name in eligible}

    def role(row: Row) -> str:
        if row.speaker in background:
            return "" if row.role == "test" else "background"
        if row.role or row.speaker not in enrolments:
            return row.role
        return "enrol" if row.utterance in enrolments[row.speaker] else "test"

    source = replace(source, rows=[row._replace(role=role(row)) for row in source.rows])
    if ineligible := len(speakers) - len(eligible):
        return source.noting(f"Too few sessions to be evaluated: {counted(ineligible, 'speaker')}.")
    return source


def _background(
    speakers: dict[str, list[Row]], eligible: list[str], source: Source, options: Options
) -> set[str]:
    """Returns the speakers who cannot be in trials, and as many more as make up the share."""
    if options.background_speakers == 0:
        return set()
    ineligible = set(speakers) - set(eligible)
    more = min(
        _background_size(len(speakers), source, options) - len(ineligible), len(eligible) - 2
    )
    sexes = {name: speakers[name][0].sex for name in eligible}
    return ineligible | draw(sexes, max(more, 0), options.seed, "background")


def _background_size(n_speakers: int, source: Source, options: Options) -> int:
    if options.background_speakers is None:
        spare = n_speakers >= FEWEST_TO_SPARE_SOME
        return max(round(n_speakers * source.background_share), 2) if spare else 0
    if options.background_speakers > n_speakers - 2:
        raise InputError(
            f"--background-speakers {options.background_speakers} leaves fewer than two of the "
            f"{n_speakers} speakers for trials. Ask for fewer."
        )
    return options.background_speakers


def _eligible_speakers(speakers: dict[str, list[Row]]) -> list[str]:
    """Returns the speakers with two sessions, or if those are few, all with two utterances.

    Speakers who were given roles are always eligible.
    """
    given = [name for name, rows in speakers.items() if any(row.role for row in rows)]
    several = {
        name: rows
        for name, rows in speakers.items()
        if len(rows) > 1 and not any(row.role for row in rows)
    }
    apart = [name for name, rows in several.items() if len({row.session for row in rows}) > 1]
    enough = len(apart) >= max(2, min(ENOUGH_WITH_SESSIONS, len(several) / 2))
    return given + (apart if enough else list(several))


def _enrolment(rows: list[Row], count: int | None, seed: int) -> set[str]:
    """Chooses `count` sessions, or about half the utterances in whole sessions, but never all."""
    units = groupby(lambda row: row.session, rows)
    if len(units) == 1:
        units, count = groupby(lambda row: row.utterance, rows), None
    order = sorted(units, key=lambda unit: _seeded_hash(seed, "enrol", f"{rows[0].speaker}/{unit}"))
    if count is None:
        sizes = np.cumsum([len(units[unit]) for unit in order])
        count = int(np.abs(sizes - len(rows) / 2).argmin()) + 1
    return {row.utterance for unit in order[:-1][:count] for row in units[unit]}


def make_trials(source: Source, options: Options) -> Source:
    """Tries each test on its own speaker and on impostors.

    A test is a group, if its utterances are in one.
    """
    models = {row.speaker: row.sex for row in source.rows if row.role == "enrol"}
    group_of = {name: group for group, names in source.groups.items() for name in names}
    tested = (row for row in source.rows if row.role == "test")
    tests = {group_of.get(row.utterance, row.utterance): row for row in tested}
    if models and not all(row.speaker for row in tests.values()):
        trials = pd.DataFrame(product(tests, models), columns=["test", "model"])
        note = "Some tests have no speaker, so each meets every model and no trial has a label."
        return replace(source, trials=trials[["model", "test"]]).noting(note)
    if not tests or len(models) < 2:
        raise InputError(
            f"found {counted(len(models), 'speaker')} to enrol and {counted(len(tests), 'test')}. "
            "Trials need two speakers or more, with two recordings or more of each; with --enrol, "
            "give --test too."
        )
    sexes = list(models.values())
    by_sex = all(sexes) and len(set(sexes)) < len(sexes)
    trials = pd.DataFrame(_trial_rows(models, tests, by_sex, options))
    trials.columns = ["model", "test", "target"]
    most = max(trials.loc[~trials["target"], "test"].value_counts(), default=0)
    whom = counted(most, "other") + (" of its sex" if by_sex else "")
    note = f"Each test meets its own speaker and up to {whom}."
    return replace(source, trials=trials).noting(note)


def _trial_rows(
    models: dict[str, str], tests: dict[str, Row], by_sex: bool, options: Options
) -> Iterator[tuple[str, str, bool]]:
    everyone = list(models)
    of_sex = groupby(models.get, models) if by_sex else {}
    for test, row in tests.items():
        if row.speaker in models:
            yield row.speaker, test, True
        rivals = of_sex.get(row.sex) or everyone
        if len(rivals) > options.impostors:
            generator = np.random.default_rng(_seeded_hash(options.seed, "impostors", test))
            drawn = generator.choice(len(rivals), options.impostors + 1, replace=False)
            rivals = [rivals[place] for place in drawn]
        others = [name for name in rivals if name != row.speaker][: options.impostors]
        yield from ((name, test, False) for name in sorted(others))


def roles_from_trials(source: Source, trials: pd.DataFrame) -> Source:
    """Gives open rows the role that they have in the trials.

    Speakers in no trial are background.
    """
    models, tests = (members(source, trials[column]) for column in ("model", "test"))
    evaluated = models | {
        row.speaker for row in source.rows if row.utterance in models or row.utterance in tests
    }
    spare = "" if source.has_background else "background"

    def role(row: Row) -> str:
        if row.utterance in tests:
            return "test"
        if row.utterance in models or row.speaker in models:
            return "enrol"
        return "" if row.speaker in evaluated else spare

    rows = [row if row.role else row._replace(role=role(row)) for row in source.rows]
    return replace(source, rows=rows, trials=trials)


def members(source: Source, ids: pd.Series) -> set[str]:
    """Returns the ids, and the utterances of those that are groups."""
    names = set(ids.unique().tolist())
    return names.union(*(source.groups[name] for name in names & source.groups.keys()))


def sample_tests(source: Source, trials: pd.DataFrame, options: Options) -> Source:
    sex_of = {row.utterance: row.sex for row in source.rows}
    tests = {
        test: sex_of.get(source.groups.get(test, [test])[0], "") for test in trials["test"].unique()
    }
    share = options.sample_tests
    count = max(round(share * len(tests)), 1) if share <= 1 else round(share)
    if count >= len(tests):
        return source
    kept = trials.loc[trials["test"].isin(draw(tests, count, options.seed, "tests"))]
    note = f"A sample of {count:,} of the {len(tests):,} tests was taken, with seed {options.seed}."
    return replace(source, trials=kept).noting(note)
