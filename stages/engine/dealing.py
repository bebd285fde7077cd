"""Dealing work into tasks, by rules that know nothing of the workers.

So sums are the same on any cluster. Weights are in seconds of audio.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, count, pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from ...cluster.blocks import deal
from ..data.utterances import Group, Pairs, group_keys, in_reading_order, seconds_of
from ..items import PairScorer, ScoreRequest
from .by_key import ByKey, merged

Thing = TypeVar("Thing")
Wanted = tuple[Group, list[int]]  # with the numbers of the collections that lack its result

# Blocks grow past the usual size only in a corpus that has enough of them for hundreds of workers,
# whose scheduler would not keep up with short tasks.
SHORTEST_BLOCK, USUAL_BLOCK, LONGEST_BLOCK = 120.0, 2400.0, 19_200.0
ENOUGH_BLOCKS = 1024
ITEM_SECONDS = 8.0  # what an item weighs beyond its audio, which bounds the results in a block
MODELS_A_WEIGHT = 32  # a test that is compared with more models than this weighs more
TEST_SECONDS, SCORES_A_SECOND = 2.0, 250  # what a test and its scores weigh in a tile
TILE_SIZE = 4  # in blocks. A tile makes its models anew, so it takes many tests.
MOST_SCORERS = 6  # in one tile, which holds some tests and models for each


class Unscored(NamedTuple):
    """The tests of a request whose scores are not in the store."""

    scorer: PairScorer
    pairs: Pairs
    columns: list[int]


class DistinctTests(NamedTuple):
    """The tests that several requests lack scores of, each once."""

    keys: list[str]
    groups: list[Group]
    places: list[np.ndarray]  # of each request's among them

    @classmethod
    def of(cls, unscored: Sequence[Unscored]) -> "DistinctTests":
        with_text = any(each.scorer.depends_on_text for each in unscored)
        numbers, groups, places = defaultdict(count().__next__), [], []
        for _, pairs, columns in unscored:
            own = [*map(pairs.tests.__getitem__, columns)]
            keys = group_keys(own, with_text=with_text)
            places.append(np.fromiter(map(numbers.__getitem__, keys), int))
            found, firsts = np.unique(places[-1], return_index=True)
            groups += map(own.__getitem__, firsts[found >= len(groups)].tolist())
        return cls([*numbers], groups, places)


class Share(NamedTuple):
    """Those of them that fall to one tile."""

    scorer: PairScorer
    pairs: Pairs
    columns: list[int]
    positions: list[int]  # in the order in which the tile takes its tests


def in_blocks(things: Sequence[Thing], seconds: Iterable[float]) -> list[Sequence[Thing]]:
    return _dealt(things, np.fromiter(seconds, float) + ITEM_SECONDS, USUAL_BLOCK)


def in_blocks_by_group(missing: Sequence[ByKey]) -> list[Sequence[Wanted]]:
    """Deals the groups that several collections lack, each group once, in reading order."""
    by_key = merged(missing)
    groups = [*by_key.values()]
    order = in_reading_order(groups)
    masks = (np.fromiter(map(own.__contains__, by_key), bool, len(groups)) for own in missing)
    lacking = zip(*(mask[order].tolist() for mask in masks), strict=True)
    numbers = cache(lambda marks: [number for number, lacks in enumerate(marks) if lacks])
    wanted = [*zip(map(groups.__getitem__, order), map(numbers, lacking), strict=True)]
    return in_blocks(wanted, by_key.seconds[order].tolist())


def in_tiles(
    unscored: Sequence[Unscored], tests: DistinctTests, undecoded: Mapping[str, Group]
) -> list[list[Share]]:
    """Deals the tests, so that each falls to one tile for all the requests that have it.

    The tests whose keys are among the `undecoded` weigh their audio too.
    """
    order = in_reading_order(tests.groups)
    weights, ranks = _tile_weights(unscored, tests, undecoded)[order], np.argsort(order)
    starts = [block[0] for block in _dealt(range(len(order)), weights, TILE_SIZE * USUAL_BLOCK)]
    tiles: list[list[Share]] = [[] for _ in starts]
    for (scorer, pairs, columns), places in zip(unscored, tests.places, strict=True):
        turns = np.argsort(own := ranks[places], kind="stable")
        columns, own = np.array(columns)[turns], own[turns]
        spans = pairwise([*np.searchsorted(own, starts).tolist(), len(own)])
        for tile, (start, end) in zip(tiles, spans, strict=True):
            if start < end:
                tile.append(
                    Share(scorer, pairs, columns[start:end].tolist(), own[start:end].tolist())
                )
    return tiles


def _tile_weights(
    unscored: Sequence[Unscored], tests: DistinctTests, undecoded: Mapping[str, Group]
) -> np.ndarray:
    weights, counts = np.zeros((2, len(tests.keys)))
    if undecoded:
        is_undecoded = np.fromiter(map(undecoded.__contains__, tests.keys), bool)
        weights[is_undecoded] = np.fromiter(map(seconds_of, tests.groups), float)[is_undecoded]
    for (scorer, pairs, columns), own in zip(unscored, tests.places, strict=True):
        each = np.fromiter(map(scorer.weight, map(pairs.tests.__getitem__, columns)), float)
        n_models = pairs.counts[columns].astype(float)
        np.add.at(weights, own, each * np.maximum(n_models / MODELS_A_WEIGHT, 1))
        np.add.at(counts, own, n_models)
    return weights + np.clip(counts / SCORES_A_SECOND, TEST_SECONDS, ITEM_SECONDS)


def sharing_tests(
    wanted: Iterable[tuple[Thing, ScoreRequest]],
) -> list[list[tuple[Thing, ScoreRequest]]]:
    """Groups requests whose tests are made from the same results, such as statistics."""
    groups: list[tuple[set[str], set[str], list[tuple[Thing, ScoreRequest]]]] = []
    for owner, (scorer, pairs) in wanted:
        read = {key for key, each in scorer.tests.reach.items() if not each.per_utterance}
        fitting = chain(
            (group for group in groups if scorer.key in group[0]),
            (group for group in groups if read & group[1] and len(group[0]) < MOST_SCORERS),
        )
        if not (group := next(fitting, None)):
            groups.append(group := (set(), set(), []))
        scorers, sources, members = group
        scorers.add(scorer.key)
        sources.update(read)
        members.append((owner, (scorer, pairs)))
    return [members for _, _, members in groups]


def _dealt(things: Sequence[Thing], weights: np.ndarray, usual: float) -> list[Sequence[Thing]]:
    total = weights.sum()
    limit = np.clip(total / 3, SHORTEST_BLOCK, usual)
    return deal(things, weights, np.clip(total / ENOUGH_BLOCKS, limit, LONGEST_BLOCK))
