"""Any toolkit's scores, joined by id to a list of trials."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..cluster.errors import InputError
from .corpus import Problems, Table, read_table
from .corpus.cells import parse_numbers
from .corpus.trials import ALIASES

COLUMNS = ("model", "test", "score")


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
    problems.raise_any()
    found, wanted = _pairs(table.rows, trials), _pairs(trials, trials)
    scores = values if np.array_equal(found, wanted) else _join(table, found, wanted)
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


def _join(table: Table, found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Sorts both, in place: ten million look-ups at random would wait on memory."""
    order = found.argsort()
    found.sort()
    values = table.rows["score"].to_numpy()[order]
    twice = (found[1:] == found[:-1]) & (found[1:] >= 0)
    repeats = np.flatnonzero(twice)
    clash = repeats[~np.isclose(values[repeats], values[repeats + 1], 0, 0, equal_nan=True)]
    bad, problems = np.zeros(len(found), bool), Problems()
    bad[np.maximum(order[clash], order[clash + 1])] = True
    cure = "Keep one score for each pair, or put each system's in a file of its own."
    problems.add(table, bad, "a second, different score for a trial", COLUMNS[:2], cure)
    problems.raise_any()
    order = wanted.argsort()
    scores = np.full(len(wanted), np.nan)
    for part in np.array_split(order, 16) if len(found) else ():
        places = np.searchsorted(found, wanted[part]).clip(max=len(found) - 1)
        scores[part] = np.where(found[places] == wanted[part], values[places], np.nan)
    return scores


def _first_pair(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "there are no rows"
    return f"the first row has model {rows['model'].iloc[0]!r} and test {rows['test'].iloc[0]!r}"
