"""Work on a store: finding which of the results that a stage asks for are missing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, filterfalse
from typing import Any, TypeVar

import numpy as np

from ...cluster.blocks import deal
from ...cluster.keys import key_of
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.packs import EntryRef
from ..data.dataset import Dataset
from ..data.utterances import Group, Pairs, singly
from ..items import Collection, Computation, PairScorer, Stored, Sum, Training, computations_in
from ..work import Work
from .early_stores import SecondOpinion
from .progress import Progress

Thing = TypeVar("Thing")

# In seconds of audio. Blocks grow past the usual size only in a corpus that has enough of them for
# hundreds of workers, whose scheduler would not keep up with short tasks.
SHORTEST_BLOCK, USUAL_BLOCK, LONGEST_BLOCK = 120.0, 2400.0, 19_200.0
ENOUGH_BLOCKS = 1024
ITEM_SECONDS = 8.0  # what an item weighs beyond its audio, which bounds the results in a block
MODELS_A_WEIGHT = 32  # a test that is compared with more models than this weighs more
TEST_SECONDS, SCORES_A_SECOND = 2.0, 250  # what a test and its scores weigh in a tile
FAN_IN = 16  # the sums of blocks that one task adds up


class StoreWork(Work, ABC):
    """A subclass says what happens to the missing results: a run makes them, a dry run counts."""

    def __init__(self, data: Dataset, index: StoreIndex, progress: Progress) -> None:
        super().__init__(data)
        self.index, self.progress, self.problems = index, progress, progress.problems
        # The trainings under way, each with the result groups that hold its blocks' sums.
        self.trainings: list[tuple[str, list[str]]] = []
        index.is_mistaken = index.is_mistaken or SecondOpinion(data)

    @abstractmethod
    def make(self, collection: Collection[Any], missing: Mapping[str, Group]) -> None:
        """Adds the results of these groups, which are given by their keys, to the index."""

    @abstractmethod
    def train(self, training: Training, key: str) -> None:
        """Adds the training's result to the index."""

    @abstractmethod
    def compare(self, scorer: PairScorer, pairs: Pairs, blocks: Sequence[Sequence[int]]) -> None:
        """Adds the scores of these blocks of the pairs' tests to the index."""

    @abstractmethod
    def read_scores(self, entries: Sequence[EntryRef], pairs: Pairs) -> np.ndarray:
        """Puts the scores that are stored for each test into the order of the pairs."""

    def leave_to_tiles(self, collection: Collection[Any], tests: Sequence[Group]) -> None:
        """Hears of results that tiles will make, and not store."""

    def remark(self, text: str) -> None:
        if text not in self.progress.remarks:
            self.progress.remarks.append(text)

    def expect(self, rounds: int) -> None:
        self.progress.rounds, self.progress.rounds_done = max(rounds, 1), 0

    def fill(self, collection: Collection[Any], groups: Sequence[Group]) -> None:
        self.fill_side(collection, groups, are_tests=False)

    def fill_side(
        self, collection: Collection[Any], groups: Sequence[Group], are_tests: bool
    ) -> None:
        """Fills, but leaves to the tiles the results of tests that are too short to keep."""
        if collection.per_utterance:
            groups = singly([*chain.from_iterable(groups)])
        if not collection.is_stored:
            for source in computations_in(collection.parts):
                if isinstance(source, Collection):
                    self.fill_side(source, groups, are_tests)
            return
        if are_tests and collection.shortest_kept:
            self.leave_to_tiles(collection, [*filter(collection.is_too_short_to_keep, groups)])
            groups = [*filterfalse(collection.is_too_short_to_keep, groups)]
        wanted = {collection.key_for(group): group for group in groups}
        with self.writing(collection, self.missing(collection.key, wanted).values()):
            missing = self.missing(collection.key, wanted)
            self.make(collection, missing)
        self.count(collection.key, wanted, len(missing))

    def keep(self, training: Training) -> Stored:
        kind = training.key.partition("-")[0]
        key = f"{kind}-{key_of(training, self.data.background_key(training.depends_on_text))}"
        if self.index.has_mistake(key):
            # It lacks speech that was taken for damaged. What was made from it has its key.
            key = f"{kind}-{key_of(key)}"
        self.index.used.update(training.reach)
        with self.index.writing([key]):
            if missing := key not in self.index[key]:
                self.trainings.append((key, []))
                self.train(training, key)
                self.trainings.pop()
            else:
                self.progress.rounds_done += 1
        self.count(key, [key], int(missing))
        read = partial(self.index.store.read, self.index[key][key])
        return Stored(key, read, training, self.data.selection)

    def scores(self, scorer: PairScorer, pairs: Pairs) -> np.ndarray:
        """Scores are stored by test, so a new test costs only its own."""
        keys = pairs.keys(with_text=scorer.depends_on_text)
        self.index.used.update(scorer.reach)
        with self.index.writing([scorer.key]):
            there = self.index[scorer.key]
            missing = {keys[at]: at for at in pairs.test_order if keys[at] not in there}
            columns = [*missing.values()]
            self.fill(scorer.models, [pairs.models[row] for row in pairs.models_of(columns)])
            self.fill_side(
                scorer.tests, [pairs.tests[column] for column in columns], are_tests=True
            )
            self.compare(scorer, pairs, _in_tiles(scorer, pairs, columns))
        self.count(scorer.key, set(keys), len(missing))
        return self.read_scores(self.located(scorer.key, keys), pairs)

    def blocks_to_sum(
        self, summand: Sum, groups: Sequence[Group], one_block: bool
    ) -> tuple[str, list[Sequence[Group]]]:
        """Deals the groups into blocks, and names the result group where their sums are stored."""
        owner, scratch = self.trainings[-1]
        scratch.append(sums := f"sums-{key_of(owner, summand)}")
        if self.index.has_mistake(sums):  # which its sums of sums would not show
            scratch.append(sums := f"sums-{key_of(sums)}")
        return sums, [groups] if one_block else in_blocks(groups, map(summand.weight, groups))

    def missing(self, result_group: str, wanted: Mapping[str, Thing]) -> dict[str, Thing]:
        listing = self.index[result_group]
        return {key: thing for key, thing in wanted.items() if key not in listing}

    def located(self, result_group: str, keys: Iterable[str]) -> list[EntryRef]:
        return [*map(self.index[result_group].__getitem__, keys)]

    def writing(self, reader: Computation, groups: Iterable[Group]) -> Any:
        """Locks the result groups to which tasks on these groups may add."""
        self.index.used.update(reader.reach)
        groups = [*groups]
        return self.index.writing(
            result_group
            for result_group, collection in reader.reach.items()
            if any(
                collection.key_for(unit) not in self.index[result_group]
                for unit in (zip(chain(*groups)) if collection.per_utterance else groups)
            )
        )

    def count(self, result_group: str, keys: Any, n_computed: int) -> None:
        self.progress.computed += n_computed
        self.progress.reused += len(keys) - n_computed
        self.note_problems(result_group, keys)

    def note_problems(self, result_group: str, keys: Iterable[str]) -> None:
        for entry in self.located(result_group, keys):
            self.problems += entry.note or ()


def in_blocks(things: Sequence[Thing], seconds: Iterable[float]) -> list[Sequence[Thing]]:
    """Deals by a rule that knows nothing of the workers, so sums are the same on any cluster."""
    return _dealt(things, np.fromiter(seconds, float) + ITEM_SECONDS)


def _in_tiles(scorer: PairScorer, pairs: Pairs, columns: Sequence[int]) -> list[Sequence[int]]:
    """Deals the tests. A tile makes its models anew, so it takes many tests if they are cheap."""
    counts = pairs.counts[columns]
    seconds = np.fromiter((scorer.weight(pairs.tests[column]) for column in columns), float)
    fixed = np.clip(counts / SCORES_A_SECOND, TEST_SECONDS, ITEM_SECONDS)
    return _dealt(columns, seconds * np.maximum(counts / MODELS_A_WEIGHT, 1) + fixed)


def _dealt(things: Sequence[Thing], weights: np.ndarray) -> list[Sequence[Thing]]:
    total = weights.sum()
    limit = np.clip(total / 3, SHORTEST_BLOCK, USUAL_BLOCK)
    return deal(things, weights, np.clip(total / ENOUGH_BLOCKS, limit, LONGEST_BLOCK))
