"""Any toolkit's scores, joined by id to a list of trials."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ...kernels.long_arrays import parts
from ..formats.scores import with_tests_named_as
from . import Problems, Table, read_table
from .columns import Sample, score_columns
from .trials import ALIASES

COLUMNS = ("model", "test", "score")
SCORE_ALIASES = dict.fromkeys(("llr", "scores", "similarity", "cosine"), "score")
SUFFIX = re.compile(r"\.[A-Za-z]\w{1,3}$")
ROWS_COMPARED = 1 << 19  # to say why no ids match
DENSE = 3  # pairs to a trial, up to which a table of all pairs takes no more room than a sort


def read_scores(source: str | Path, trials: pd.DataFrame) -> np.ndarray:
    """Returns the scores in the order of the trials, with NaN for a trial that has none.

    The file has a header, or its columns are told by what they hold. Scores of other trials are
    passed over, so one file serves several trial lists.
    """

    def headerless(sample: Sample) -> list[str]:
        models, tests = (set(trials[side].cat.categories.tolist()) for side in COLUMNS[:2])
        return score_columns(str(source), sample, models, tests)

    aliases = {alias: name for alias, name in ALIASES.items() if name in COLUMNS} | SCORE_ALIASES
    table = read_table(source, COLUMNS, aliases=aliases, numbers=["score"], headerless=headerless)
    table = Table(table.source, with_tests_named_as(table.rows, trials["test"].cat.categories))
    values, problems = table.rows["score"].to_numpy(), Problems()
    cure = "Write a large finite number, or leave the row out."
    problems.add(table, np.isinf(values), "an infinite score", COLUMNS[:2], cure)
    scores = values.copy() if _in_order(table.rows, trials) else _joined(table, trials, problems)
    problems.raise_any()
    if np.isnan(scores).all():
        raise InputError(
            f"{source} scores none of the trials: {_first_pair(table.rows)}, and for the trials "
            f"{_first_pair(trials)}. {_why_no_match(table.rows, trials)}"
        )
    if _are_the_labels(scores, trials):
        raise InputError(
            f"{source} has the trials' own labels where scores should be. Give a file of scores."
        )
    return scores


def _in_order(rows: pd.DataFrame, trials: pd.DataFrame) -> bool:
    """Tells whether the rows are the trials themselves, one for one."""
    return all(
        np.array_equal(rows[side].cat.codes, trials[side].cat.codes)
        and rows[side].cat.categories.equals(trials[side].cat.categories)
        for side in COLUMNS[:2]
    )


def _joined(table: Table, trials: pd.DataFrame, problems: Problems) -> np.ndarray:
    values, places = table.rows["score"].to_numpy(), _places(table.rows, trials)
    scores = np.full(len(trials) + 1, np.nan)  # the last gathers the rows of other trials
    scores[places[::-1]] = values[::-1]
    clash = (places >= 0) & (scores[places] != values) & ~np.isnan(values)
    cure = "Keep one score for each pair, or put each system's in a file of its own."
    problems.add(table, clash, "a second, different score for a trial", COLUMNS[:2], cure)
    return scores[:-1]


def _why_no_match(rows: pd.DataFrame, trials: pd.DataFrame) -> str:
    def pairs_of(frame: pd.DataFrame) -> set[tuple[str, str]]:
        return set(zip(frame["model"].tolist(), frame["test"].tolist(), strict=True))

    def bare(pairs: set[tuple[str, str]]) -> set[tuple[str, str]]:
        return {(SUFFIX.sub("", model), SUFFIX.sub("", test)) for model, test in pairs}

    scored, wanted = pairs_of(rows.head(1000)), pairs_of(trials.head(ROWS_COMPARED))
    if not scored & wanted and bare(scored) & bare(wanted):
        ids = (name for pair in (*scored, *wanted) for name in pair)
        suffixes = sorted({found[0] for found in map(SUFFIX.search, ids) if found})
        return f"Only {' or '.join(suffixes[:3])} differs: give the ids one ending in both files."
    return "Ids must match exactly, and the model comes before the test."


def _are_the_labels(scores: np.ndarray, trials: pd.DataFrame) -> bool:
    """Detects a list of trials given as scores, which would pass for a perfect system."""
    if "target" not in trials or np.nanmax(scores) != 1 or np.nanmin(scores) not in (0, -1):
        return False
    scored = ~np.isnan(scores)
    labels = np.where(trials["target"].to_numpy()[scored], 1, np.nanmin(scores))
    return np.array_equal(scores[scored], labels)


def _pairs(rows: pd.DataFrame, trials: pd.DataFrame) -> Iterator[np.ndarray]:
    """Numbers each (model, test), part by part. The number is -1 if the trials lack either id."""
    sides = []
    for side, stride in (("model", len(trials["test"].cat.categories)), ("test", 1)):
        known = trials[side].cat.categories.get_indexer(rows[side].cat.categories)
        sides += [np.where(known < 0, -(1 << 61), known * stride), rows[side].cat.codes.to_numpy()]
    of_models, models, of_tests, tests = sides
    for part in parts(len(rows)):
        yield np.maximum(of_models.take(models[part]) + of_tests.take(tests[part]), -1)


def _places(rows: pd.DataFrame, trials: pd.DataFrame) -> np.ndarray:
    """Returns the position of each row's trial, or -1."""
    find, places = _finder(trials), np.empty(len(rows), np.int32)
    for part, pairs in zip(parts(len(rows)), _pairs(rows, trials), strict=True):
        places[part] = find(pairs)
    return places


def _finder(trials: pd.DataFrame) -> Callable[[np.ndarray], np.ndarray]:
    """Gives a function from pairs' numbers to their trials' positions."""
    wanted = np.concatenate([np.empty(0, int), *_pairs(trials, trials)])
    n_pairs = len(trials["model"].cat.categories) * len(trials["test"].cat.categories)
    if n_pairs <= DENSE * len(trials):
        table = np.full(n_pairs + 1, -1, np.int32)
        table[wanted] = np.arange(len(trials), dtype=np.int32)
        return table.take
    order = wanted.argsort().astype(np.int32)
    wanted.sort()

    def search(pairs: np.ndarray) -> np.ndarray:
        rising = pairs.argsort()  # look-ups in random order would wait on memory
        pairs, places = pairs[rising], np.empty(len(pairs), np.int32)
        nearest = np.searchsorted(wanted, pairs).clip(max=len(wanted) - 1)
        places[rising] = np.where(wanted[nearest] == pairs, order[nearest], -1)
        return places

    return search


def _first_pair(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "there are no rows"
    return f"the first row has model {rows['model'].iloc[0]!r} and test {rows['test'].iloc[0]!r}"
