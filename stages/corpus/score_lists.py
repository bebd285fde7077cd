"""Any toolkit's scores, joined by id to a list of trials."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from . import Problems, read_table
from .cells import parse_numbers
from .trials import ALIASES

COLUMNS = ("model", "test", "score")
ROWS_AT_ONCE = 1 << 19


def read_scores(source: str | Path, trials: pd.DataFrame) -> np.ndarray:
    """(trials,): the scores in the order of the trials, NaN for a trial that has none.

    The file has a header, or is a list of `model test score` (Kaldi) or `score model test`
    (VoxCeleb). Scores of other trials are passed over, so one file serves several trial lists.
    """
    models = trials["model"].cat.categories

    def list_columns(cells: list[str]) -> list[str]:
        numeric = ~np.isnan(parse_numbers(pd.Series(cells)))
        score_first = numeric[0] and cells[0] not in models and cells[1] in models
        names = ("score", "model", "test") if score_first else COLUMNS
        return [*names, *(f"column{number}" for number in range(4, len(cells) + 1))]

    aliases = {alias: name for alias, name in ALIASES.items() if name in COLUMNS}
    aliases |= dict.fromkeys(("llr", "scores"), "score")
    table = read_table(source, COLUMNS, aliases=aliases, numbers=["score"], headerless=list_columns)
    values, problems = table.rows["score"].to_numpy(), Problems()
    cure = "Write a large finite number, or leave the row out."
    problems.add(table, np.isinf(values), "an infinite score", COLUMNS[:2], cure)
    places = _places(table.rows, trials)
    scores = np.full(len(trials) + 1, np.nan)  # the last gathers the rows of other trials
    scores[places[::-1]] = values[::-1]
    clash = (places >= 0) & (scores[places] != values) & ~np.isnan(values)
    cure = "Keep one score for each pair, or put each system's in a file of its own."
    problems.add(table, clash, "a second, different score for a trial", COLUMNS[:2], cure)
    problems.raise_any()
    scores = scores[:-1]
    if np.isnan(scores).all():
        raise InputError(
            f"{source} scores none of the trials: {_first_pair(table.rows)}, and for the trials "
            f"{_first_pair(trials)}. Ids must match exactly, and the model comes before the test."
        )
    return scores


def _pairs(rows: pd.DataFrame, trials: pd.DataFrame) -> np.ndarray:
    """A number for each (model, test), or a negative one if the trials lack either id."""
    pairs = np.zeros(len(rows), np.int64)
    for side, stride in (("model", len(trials["test"].cat.categories)), ("test", 1)):
        known = trials[side].cat.categories.get_indexer(rows[side].cat.categories)
        pairs += np.where(known < 0, -(1 << 61), known * stride)[rows[side].cat.codes.to_numpy()]
    return pairs


def _places(rows: pd.DataFrame, trials: pd.DataFrame) -> np.ndarray:
    """For each row, the position of its trial, or -1."""
    wanted = _pairs(trials, trials)
    order = wanted.argsort().astype(np.int32)
    wanted.sort()
    places = np.empty(len(rows), np.int32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        found = _pairs(rows.iloc[start : start + ROWS_AT_ONCE], trials)
        rising = found.argsort()  # look-ups in random order would wait on memory
        found = found[rising]
        nearest = np.searchsorted(wanted, found).clip(max=len(wanted) - 1)
        places[start + rising] = np.where(wanted[nearest] == found, order[nearest], -1)
    return places


def _first_pair(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "there are no rows"
    return f"the first row has model {rows['model'].iloc[0]!r} and test {rows['test'].iloc[0]!r}"
