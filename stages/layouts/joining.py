"""Several sources as one, each in the role that the user gave it."""

from dataclasses import replace

import pandas as pd

from ...cluster.errors import InputError, counted, some_of
from ..formats.text import composed
from .source import Row, Source

# A role asked of a source that has roles of its own takes only these.
SUITED = {"background": ("", "background", "enrol"), "enrol": ("", "enrol"), "test": ("", "test")}


def in_role(source: Source, role: str) -> Source:
    if not role:
        return source
    why = f"not meant for the role {role}"
    source = source.without(lambda row: row.role not in SUITED[role], why, by="path")
    rows = [row._replace(role=role) for row in source.rows]
    return replace(source, rows=rows, groups={} if role == "background" else source.groups)


def join(sources: list[Source], roles: list[str]) -> Source:
    """Joins the sources. Earlier ones keep their utterance ids, and set the protocol's defaults."""
    taken: set[str] = set()
    parts = []
    for number, (source, role) in enumerate(zip(map(_composed, sources), roles, strict=True), 1):
        if any(row.utterance in taken for row in source.rows):
            source = _renamed(
                source, taken, role if role and roles.count(role) == 1 else f"source{number}"
            )
        taken.update(row.utterance for row in source.rows)
        parts.append(source)
    lists = [part.trials for part in parts if part.trials is not None]
    if len({"target" in trials for trials in lists}) > 1:
        raise InputError("only some of the sources have labelled trials. Prepare them separately.")
    return replace(
        parts[0],
        rows=[row for part in parts for row in part.rows],
        trials=pd.concat(lists, ignore_index=True) if lists else None,
        groups={name: members for part in parts for name, members in part.groups.items()},
        left_out=[item for part in parts for item in part.left_out],
        notes=[note for part in parts for note in part.notes],
    )


def _composed(source: Source) -> Source:
    """Puts the names in the Unicode form that tables are read in. Paths stay as they are."""

    def in_form(row: Row) -> Row:
        names = row.utterance, row.speaker, row.session
        if all(map(str.isascii, names)):
            return row
        utterance, speaker, session = map(composed, names)
        return row._replace(utterance=utterance, speaker=speaker, session=session)

    if (trials := source.trials) is not None:
        trials = trials.assign(
            model=trials["model"].map(composed), test=trials["test"].map(composed)
        )
    groups = {composed(name): [*map(composed, each)] for name, each in source.groups.items()}
    return replace(source, rows=[*map(in_form, source.rows)], trials=trials, groups=groups)


def _renamed(source: Source, taken: set[str], prefix: str) -> Source:
    new = {
        row.utterance: f"{prefix}/{row.utterance}" for row in source.rows if row.utterance in taken
    }
    speakers = {row.speaker for row in source.rows}

    def rename(name: str) -> str:
        return new.get(name, name)

    if (trials := source.trials) is not None:
        models = [name if name in speakers else rename(name) for name in trials["model"]]
        trials = trials.assign(model=models, test=trials["test"].map(rename))
    note = (
        f"{counted(len(new), 'utterance id')} that another source has too now start with {prefix}/."
    )
    return replace(
        source,
        rows=[row._replace(utterance=rename(row.utterance)) for row in source.rows],
        trials=trials,
        groups={name: list(map(rename, members)) for name, members in source.groups.items()},
    ).noting(note)


def without_evaluated_background(source: Source) -> Source:
    """Leaves out the background speakers who are under test.

    A speaker id means one person in all sources.
    """
    evaluated = {row.speaker for row in source.rows if row.role != "background"}
    background = {row.speaker for row in source.rows if row.role == "background"}
    if background and background <= evaluated:
        names = sorted(background)
        raise InputError(
            f"every background speaker is also under test: {some_of(names)}. Give a background of "
            "other people, or none; if these are other people, give them other ids."
        )
    why = "a background speaker who is also under test"
    return source.without(lambda row: row.role == "background" and row.speaker in evaluated, why)
