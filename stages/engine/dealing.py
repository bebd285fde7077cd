"""Dealing work into tasks, by rules that know nothing of the workers.

So sums are the same on any cluster. Weights are in seconds of audio.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from ...cluster.blocks import deal
from ..data.utterances import Group, Pairs, group_key, in_reading_order, seconds_of
from ..items import Comparison, PairScorer

Thing = TypeVar("Thing")
Wanted = tuple[Group, list[int]]  # with the numbers of the collections that lack its result

# Blocks grow past the usual size only in a corpus that has enough of them for hundreds of workers,
# whose scheduler would not keep up with short tasks.
SHORTEST_BLOCK, USUAL_BLOCK, LONGEST_BLOCK = 120.0, 2400.0, 19_200.0
ENOUGH_BLOCKS = 1024
ITEM_SECONDS = 8.0  # what an item weighs beyond its audio, which bounds the results in a block
MODELS_A_WEIGHT = 32  # a test that is compared with more models than this weighs more
TEST_SECONDS, SCORES_A_SECOND = 2.0, 250  # what a test and its scores weigh in a tile
TILE_SIZE = 2  # in blocks. A tile makes its models anew, so it takes many tests.
MOST_SCORERS = 6  # in one tile, which holds some tests and models for each


class Unscored(NamedTuple):
    """The tests of a comparison whose scores are not in the store."""

    scorer: PairScorer
    pairs: Pairs
    columns: list[int]

    @property
    def tests(self) -> list[Group]:
        return [*map(self.pairs.tests.__getitem__, self.columns)]


class Share(NamedTuple):
    """Those of them that fall to one tile."""

    scorer: PairScorer
    pairs: Pairs
    columns: list[int]
    positions: list[int]  # in the order in which the tile takes its tests


def in_blocks(things: Sequence[Thing], seconds: Iterable[float]) -> list[Sequence[Thing]]:
    return _dealt(things, np.fromiter(seconds, float) + ITEM_SECONDS, USUAL_BLOCK)


def in_blocks_by_group(missing: Sequence[Mapping[str, Group]]) -> list[Sequence[Wanted]]:
    """Deals the groups that several collections lack, each group once, in reading order."""
    by_key: dict[str, Wanted] = {}
    for number, groups in enumerate(missing):
        for key, group in groups.items():
            by_key.setdefault(key, (group, []))[1].append(number)
    wanted = [*by_key.values()]
    wanted = [wanted[at] for at in in_reading_order([group for group, _ in wanted])]
    return in_blocks(wanted, (seconds_of(group) for group, _ in wanted))


def in_tiles(unscored: Sequence[Unscored], undecoded: Container[str]) -> list[list[Share]]:
    """Deals the tests, so that each falls to one tile for all the comparisons that have it.

    The tests whose keys are among the `undecoded` weigh their audio too.
    """
    tests, positions = _distinct_tests(unscored)
    weights = np.array([seconds_of(test) if key in undecoded else 0.0 for key, test in tests])
    counts = np.zeros(len(tests))
    for (scorer, pairs, columns), own in zip(unscored, positions, strict=True):
        each = np.array([scorer.weight(pairs.tests[column]) for column in columns])
        np.add.at(weights, own, each * np.maximum(pairs.counts[columns] / MODELS_A_WEIGHT, 1))
        np.add.at(counts, own, pairs.counts[columns])
    weights += np.clip(counts / SCORES_A_SECOND, TEST_SECONDS, ITEM_SECONDS)
    starts = [block[0] for block in _dealt(range(len(tests)), weights, TILE_SIZE * USUAL_BLOCK)]
    tiles: list[list[Share]] = [[] for _ in starts]
    for (scorer, pairs, columns), own in zip(unscored, positions, strict=True):
        order, columns = np.argsort(own, kind="stable"), np.array(columns)
        cuts = np.searchsorted(own[order], starts[1:])
        for tile, some in zip(tiles, np.split(order, cuts), strict=True):
            if len(some):
                tile.append(Share(scorer, pairs, columns[some].tolist(), own[some].tolist()))
    return tiles


def _distinct_tests(
    unscored: Sequence[Unscored],
) -> tuple[list[tuple[str, Group]], list[np.ndarray]]:
    """Lists the tests with their keys, in reading order, and finds each comparison's among them."""
    with_text = any(each.scorer.depends_on_text for each in unscored)
    found: dict[str, Group] = {}
    keys = []
    for each in unscored:
        tests = each.tests
        keys.append([group_key(test, with_text=with_text) for test in tests])
        found.update(zip(keys[-1], tests, strict=True))
    ordered = [*map([*found.items()].__getitem__, in_reading_order([*found.values()]))]
    position = {key: number for number, (key, _) in enumerate(ordered)}
    return ordered, [np.array([position[key] for key in own]) for own in keys]


def sharing_tests(
    wanted: Iterable[tuple[Thing, Comparison]],
) -> list[list[tuple[Thing, Comparison]]]:
    """Groups comparisons whose tests are made from the same results, such as statistics."""
    groups: list[tuple[set[str], set[str], list[tuple[Thing, Comparison]]]] = []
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
