"""Scoring pairs of models and tests some at a time, which bounds the memory for large models."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data.utterances import Group, Pairs
from ..items import Cache, Collection, Item, PairScorer, Problem

TEST_BYTES, MODEL_BYTES = 24 << 20, 8 << 20  # compared at once: each part of tests reads all models
MOST_VALUES = 300

Troubles = dict[int, list[Problem]]  # by a model's or a test's position


def scores_of_pairs(
    scorer: PairScorer, cache: Cache, pairs: Pairs
) -> tuple[np.ndarray, Troubles, Troubles]:
    """Gives the scores, and the models' and the tests' problems. An unusable side scores NaN."""
    scores, of_models, of_tests = np.full(len(pairs), np.nan), {}, {}
    parts = partial(_parts, cache, scorer.gather)
    for tests, test_places in parts(scorer.tests, pairs.tests, TEST_BYTES, of_tests):
        columns = test_places[pairs.columns]
        for models, places in parts(scorer.models, pairs.models, MODEL_BYTES, of_models):
            if (own := ((rows := places[pairs.rows]) >= 0) & (columns >= 0)).any():
                scores[own] = scorer.compare(models, tests, rows[own], columns[own])
    return scores, of_models, of_tests


def bytes_in(value: Any) -> int:
    """Of a dict of arrays. What else a collection may hold is bounded by counting."""
    return sum(np.asarray(each).nbytes for each in value.values()) if type(value) is dict else 0


def _parts(
    cache: Cache,
    gather: Callable[[list[Any]], Any],
    collection: Collection[Any],
    groups: Sequence[Group],
    most_bytes: int,
    problems: Troubles,
) -> Iterator[tuple[Any, np.ndarray]]:
    """The usable groups' values, some at a time, with each group's place among those, or -1.

    The troubled groups' problems go into `problems`, by position.
    """
    values, places, n_bytes = [], np.full(len(groups), -1), 0
    for position, group in enumerate(groups):
        cache.problems = []
        if (value := Item(cache, group).get(collection)) is not None:
            places[position] = len(values)
            values.append(value)
            n_bytes += bytes_in(value)
        if cache.problems:
            problems[position] = cache.problems
        is_full = n_bytes > most_bytes or len(values) == MOST_VALUES
        if values and (is_full or position == len(groups) - 1):
            part = gather(values), places
            values, places, n_bytes = [], np.full(len(groups), -1), 0
            yield part
