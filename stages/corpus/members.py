"""Which utterances make up each model and each test of the trials."""

import unicodedata
from collections import defaultdict
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd

from .locations import find_table
from .problems import EXAMPLES, Problems
from .tables import Table, read_table
from .utterances import ALIASES

Members = dict[str, tuple[str, ...]]

UNKNOWN_CURES = {
    "model": "A model is a speaker with enrol rows in utterances.tsv, a group or an utterance.",
    "test": "A test is an utterance of utterances.tsv or a group of groups.tsv.",
}


def checked_groups(folder: str, utterances: Table, problems: Problems) -> Members:
    if not (source := find_table(folder, "groups")):
        return {}
    table = read_table(source, ["group", "utterance"], aliases=ALIASES)
    rows, show = table.rows, ["group", "utterance"]
    known = rows["utterance"].isin(utterances.rows["utterance"])
    problems.add(table, rows["group"] == "", "no group", show, "Name the group in every row.")
    cure = f"Add it to {utterances.source}, or mend the id."
    problems.add(table, ~known, "an unknown utterance", show, cure)
    cure = "List an utterance once in each of its groups."
    problems.add(table, rows.duplicated(show), "a duplicate of an earlier row", show, cure)
    return dict.fromkeys(rows["group"].cat.categories, ()) | _gather(rows.loc[known], "group")


def resolve_members(
    trials: Table, utterances: Table, groups: Members, problems: Problems
) -> tuple[Members, Members]:
    """Returns the models and the tests, each in the order of its column's categories."""
    rows = utterances.rows
    role_of = dict(zip(rows["utterance"].tolist(), rows["role"].tolist(), strict=True))
    speakers = _gather(rows.loc[rows["role"] == "enrol"], "speaker")
    models = _resolve(trials, "model", [groups, speakers], role_of, problems)
    tests = _resolve(trials, "test", [groups], role_of, problems)
    used = {name for name in chain(groups, speakers) if name in models or name in tests}
    _check_split_by_spelling("group", groups, used, trials, problems)
    _check_split_by_spelling("enrolled speaker", speakers, used, trials, problems)
    for role, column, found in (("enrol", "model", models), ("test", "test", tests)):
        if found and not any(found.values()) and role not in role_of.values():
            problems.note(
                f"{utterances.source}: no row has the role {role}, so there is no {column}. "
                "Give that role to the recordings that the trials need."
            )
    return models, tests


def member_rows(members: Members, utterances: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Returns the place of every member among the utterances, and how many each id has."""
    names = pd.Index(np.fromiter(chain.from_iterable(members.values()), object), dtype=str)
    return utterances.get_indexer(names), np.fromiter(map(len, members.values()), int)


def _check_split_by_spelling(
    kind: str, sets: Members, used: set[str], trials: Table, problems: Problems
) -> None:
    """Looks for a name mistyped in one row, which would take it out of its model or test."""
    if not (unused := [name for name in sets if name not in used]):
        return
    meant = {_normalised(name): name for name in sets if name in used}
    for name in [name for name in unused if _normalised(name) in meant][:EXAMPLES]:
        problems.note(
            f"the {kind} {name!r} is in no trial of "
            f"{trials.source}, but {meant[_normalised(name)]!r} is. Spell the two alike, or "
            "rename one if they differ."
        )


def _normalised(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".,;")


def _gather(rows: pd.DataFrame, key: str) -> Members:
    members = defaultdict(list)
    for name, utterance in zip(rows[key].tolist(), rows["utterance"].tolist(), strict=True):
        members[name].append(utterance)
    return {name: tuple(utterances) for name, utterances in members.items()}


def _resolve(
    trials: Table, column: str, sets: list[Members], role_of: dict[str, str], problems: Problems
) -> Members:
    ids = trials.rows[column]
    own_role = "enrol" if column == "model" else "test"
    names, of_sets = ids.cat.categories.tolist(), {*chain(*sets)}
    members: Members = dict(zip(names, zip(names), strict=True))  # most are plain utterances
    unknown, ambiguous = [], []
    for name in [name for name in names if name in of_sets or name not in role_of]:
        readings = [each[name] for each in sets if name in each]
        # An utterance of another role that happens to share a speaker's or group's id is no rival.
        if name in role_of and (not readings or role_of[name] == own_role):
            readings.append((name,))
        members[name] = readings[0] if readings else ()
        if name and not readings:
            unknown.append(name)
        elif len(readings) > 1 and len(set(map(frozenset, readings))) > 1:
            ambiguous.append(name)

    @cache
    def hints() -> dict[str, str]:
        names = chain(role_of, *sets)
        return {_loosely(name): f"is {name!r} meant? Ids must match exactly" for name in names}

    if unknown:
        problems.add(
            trials,
            ids.isin(unknown),
            f"an unknown {column}",
            [column],
            f"{UNKNOWN_CURES[column]} Mend the id or add its rows.",
            lambda row: hints().get(_loosely(ids.iloc[row]), ""),
        )
    if ambiguous:
        fault = f"a {column} whose id means two things among speakers, groups and utterances"
        problems.add(trials, ids.isin(ambiguous), fault, [column], "Rename one of the two.")
    return members


def _loosely(name: str) -> str:
    """Returns what is left of an id that a spreadsheet took for a number, or a person retyped."""
    return _normalised(name).lstrip("0").removesuffix(".0")
