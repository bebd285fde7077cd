"""NIST's trials as a table with their conditions, for `prepare` and for `evaluate`."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..corpus import Problems, Table, read_table
from ..corpus.cells import ANSWERS, LABELS, SEXES, meanings
from ..corpus.tables import open_text
from ..corpus.trials import ALIASES
from . import nist_columns
from .nist_answers import only
from .nist_lists import SIDES, ListEntry, segment_of
from .nist_metadata import Facts

MOST_VALUES = 12  # of a column without a name, for it to be taken for a condition


def trial_table(trials: Sequence[ListEntry]) -> pd.DataFrame:
    names = {segment: segment.utterance for segment in {trial.segment for trial in trials}}
    tests = [names[trial.segment] for trial in trials]
    table = pd.DataFrame({"model": [trial.model for trial in trials], "test": tests})
    if trials[0].label:
        table["target"] = [trial.label == "target" for trial in trials]
    distinct: dict[tuple, int] = {}
    codes = [distinct.setdefault(trial.conditions, len(distinct)) for trial in trials]
    conditions = pd.DataFrame(list(map(dict, distinct))).fillna("").astype("category")
    return _without_idle_columns(table.join(conditions.iloc[codes].reset_index(drop=True)))


def with_partitions(
    table: pd.DataFrame, enrolled: Mapping[str, list[str]], facts: Mapping[str, Facts]
) -> pd.DataFrame:
    """Adds what the key of 2016 leaves to other tables, under the names that later keys use.

    `enrolled` has each model's utterances, and `facts` are by utterance.
    """
    if not any(each.language or each.phone for each in facts.values()):
        return table
    phones = {model: only(facts[name].phone for name in each) for model, each in enrolled.items()}
    model_phones = table["model"].map(phones).fillna("")
    test_phones = table["test"].map({name: each.phone for name, each in facts.items()})
    matches = np.where(model_phones == test_phones, "Y", "N")
    columns = {
        "language": table["test"].map({name: each.language for name, each in facts.items()}),
        "num_enroll_segs": table["model"].map({m: str(len(e)) for m, e in enrolled.items()}),
        "phone_num_match": pd.Series(matches).where((model_phones != "") & (test_phones != "")),
    }
    filled = {name: column.fillna("") for name, column in columns.items() if name not in table}
    return table.assign(**{name: column for name, column in filled.items() if (column != "").any()})


def read_trial_key(source: str | Path) -> pd.DataFrame | None:
    """Reads a key of NIST's as `read_trials` would, or returns None if the file is no such key.

    The trials that are not scored are left out.

    A key of NIST's has a model, a segment and a label, and gives the side or a sex.
    """
    if not (columns := _key_columns(source)):
        return None
    numbered = [f"column{number}" for number in range(1, len(columns) + 1)]
    table = read_table(source, ["model", "test"], aliases=ALIASES, headerless=lambda _: numbered)
    rows, problems = table.rows.set_axis(columns[: table.rows.shape[1]], axis=1), Problems()
    if "scored" in rows:
        rows = rows.loc[meanings(rows["scored"], ANSWERS) != "no"]
    table, show = Table(table.source, rows), ["model", "segment"]
    labels = meanings(rows["label"], LABELS)
    problems.add(table, labels.isna(), "an unknown label", show, "Write target or nontarget.")
    if "side" in rows:
        unknown = ~rows["side"].str.lower().isin(list(SIDES))
        problems.add(table, unknown, "an unknown side", show, "Write a or b.")
    problems.raise_any()
    tests = _tests(rows)
    trials = pd.DataFrame({"model": rows["model"].cat.remove_unused_categories(), "test": tests})
    cure = "Keep one line for each: a repeat would count twice in the error rates."
    problems.add(table, trials.duplicated(), "a duplicate of an earlier trial", show, cure)
    problems.raise_any()
    trials["target"] = labels == "target"
    if "sex" in rows:
        trials["sex"] = meanings(rows["sex"], SEXES).astype(object).fillna("").astype("category")
    conditions = rows[list(filter(nist_columns.is_condition, rows.columns))]
    return _without_idle_columns(trials.join(conditions))


def _key_columns(source: str | Path) -> list[str]:
    with open_text(source) as file:
        lines = (line.strip() for line in file if line.strip() and not line.startswith("#"))
        head = [nist_columns.fields_of(line) for line in islice(lines, 2)]
    if len(head) < 2 or min(map(len, head)) < 4:
        return []
    first, second = head
    if header := nist_columns.header_columns(first):
        columns = nist_columns.with_side_and_label(header, second)
        columns = nist_columns.with_common_conditions(columns, second)
        # Our own tables say test, and a channel in them is a condition like any other.
        is_nists = "segment" in columns and "segment" in first[columns.index("segment")].lower()
        is_nists = is_nists and ("side" in columns or "scored" in columns)
        return columns if is_nists and {"model", "label"} <= set(columns) else []
    # Kaldi's lists have the label third, in a word that the key of 2005 does not use, and lists
    # of scores have a number there.
    if re.fullmatch(r"(non)?target|[-+.,\de]+", first[2].lower()):
        return []
    start = ["model", "sex", "segment"] if first[1].lower() in ("m", "f") else ["model", "segment"]
    columns = nist_columns.with_side_and_label(start + ["-"] * (len(first) - len(start)), first)
    if "label" not in columns or not ({"sex", "side"} & set(columns) or first[2].lower() in SIDES):
        return []
    return nist_columns.with_common_conditions(nist_columns.with_others_numbered(columns), first)


def _tests(rows: pd.DataFrame) -> pd.Series:
    """Returns the ids that `prepare` gives, such as abcd_A."""
    pairs = rows.groupby([name for name in ("segment", "side") if name in rows], observed=True)
    ids = pairs.size().index.to_frame().to_numpy().tolist()
    names = pd.Categorical([segment_of(*each).utterance for each in ids])
    return pd.Series(names.take(pairs.ngroup().to_numpy()), rows.index)


def _without_idle_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Drops the unnamed columns that do not part the trials, or part them only by label."""

    def is_idle(name: str) -> bool:
        if not 2 <= table[name].nunique() <= MOST_VALUES:
            return True
        return "target" in table and table.groupby(name)["target"].nunique().max() < 2

    unnamed = [name for name in table.columns if re.fullmatch(r"column\d+", name)]
    return table.drop(columns=list(filter(is_idle, unnamed)))
