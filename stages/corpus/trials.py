"""Trial lists: ours with a header, Kaldi's and VoxCeleb's without."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from .cells import LABELS, meanings
from .columns import trial_columns
from .problems import Problems
from .tables import Table, read_table

ALIASES = {
    **{
        word + ending: "model"
        for word in ("model", "enrol", "enroll", "enrolment", "enrollment")
        for ending in ("", "id", "utt", "file")
    },
    **dict.fromkeys(("testid", "testutt", "testfile", "segment", "segmentid"), "test"),
    **dict.fromkeys(("labels", "target", "istarget", "targettype", "key"), "label"),
}


def read_trials(source: str | Path) -> Table:
    """Reads categorical `model` and `test`, boolean `target` unless blind, and any conditions."""
    problems = Problems()
    table = checked_trials(source, problems)
    problems.raise_any()
    return table


def checked_trials(source: str | Path, problems: Problems) -> Table:
    headerless = partial(trial_columns, str(source))
    table = read_table(source, ["model", "test"], aliases=ALIASES, headerless=headerless)
    rows = table.rows[["model", "test", *table.rows.columns.drop(["model", "test"])]]
    if rows.empty:
        problems.note(f"{source} has no trials. Add a row for each model and test to compare.")
    empty = (rows["model"] == "") | (rows["test"] == "")
    problems.add(table, empty, "no model or no test", ["model", "test"], "Fill in both.")
    _check_repeats(table, problems)
    if "target" in rows:
        problems.note(f"{source} has both a 'label' and a 'target' column. Rename or remove one.")
    if "label" not in rows:
        for name in rows.columns[2:]:
            if {text.lower() for text in rows[name].cat.categories} == {"target", "nontarget"}:
                problems.note(f"{source}: the column {name!r} holds labels. Name it label.")
        return Table(table.source, rows)
    labels, rows = rows["label"], rows.drop(columns="label")
    if (labels != "").any():
        words = meanings(labels, LABELS)
        cure = "Write target or nontarget in every row, or remove the column for a blind run."
        problems.add(table, words.isna(), "an empty or unknown label", ["label"], cure)
        rows.insert(2, "target", words == "target", allow_duplicates=True)
    return Table(table.source, rows)


def _check_repeats(table: Table, problems: Problems) -> None:
    model, test = table.rows["model"].cat, table.rows["test"].cat

    def numbered() -> np.ndarray:
        n_pairs = len(model.categories) * len(test.categories)
        pairs = model.codes.to_numpy().astype(np.uint32 if n_pairs < 1 << 32 else np.int64)
        pairs *= len(test.categories)
        return np.add(pairs, test.codes.to_numpy(), pairs, dtype=pairs.dtype, casting="unsafe")

    ordered = numbered()
    ordered.sort()  # far less time and memory than hashing, when nothing repeats
    if (ordered[1:] == ordered[:-1]).any():
        pairs = numbered()
        problems.add(
            table,
            pd.Index(pairs).duplicated(),
            "a duplicate of an earlier trial",
            ["model", "test"],
            "Keep one row for each pair: a repeat would count twice in the error rates.",
            lambda row: f"first on line {table.rows.index[(pairs == pairs[row]).argmax()]}",
        )
