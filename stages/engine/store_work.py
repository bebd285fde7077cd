"""Work on a store: finding which of the results that a stage asks for are missing."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from ...cluster.keys import key_of
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.packs import EntryRef
from ..data.dataset import Dataset
from ..data.utterances import Group, Pairs, singly
from ..items import (
    Collection,
    Comparison,
    Computation,
    Lifetime,
    PairScorer,
    Stored,
    Sum,
    Training,
    computations_in,
)
from ..work import Work
from .dealing import Share, Unscored, in_blocks, in_tiles
from .early_stores import SecondOpinion
from .progress import Progress

Thing = TypeVar("Thing")
Results = tuple[Collection[Any], dict[str, Group]]  # of these groups, which are given by their keys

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
    def make(self, missing: Sequence[Results]) -> None:
        """Adds these results to the index. Those of one group are made by one task."""

    @abstractmethod
    def train(self, training: Training, key: str) -> None:
        """Adds the training's result to the index."""

    @abstractmethod
    def compare(self, tiles: Sequence[Sequence[Share]]) -> None:
        """Adds the scores of these tiles to the index."""

    @abstractmethod
    def read_scores(self, entries: Sequence[EntryRef], pairs: Pairs) -> np.ndarray:
        """Puts the scores that are stored for each test into the order of the pairs."""

    def leave_to_tiles(self, missing: Iterable[Results]) -> None:
        """Hears of results that tiles will make, and not store."""

    def remark(self, text: str) -> None:
        if text not in self.progress.remarks:
            self.progress.remarks.append(text)

    def expect(self, rounds: int) -> None:
        self.progress.rounds, self.progress.rounds_done = max(rounds, 1), 0

    def fill(self, collection: Collection[Any], groups: Sequence[Group]) -> None:
        """A training reads its results again and again, so it gets the temporary ones too."""
        shortest = Lifetime.RUN if self.trainings else Lifetime.STORE
        self.fill_all(self.nearest_stored(collection, groups, shortest))

    def fill_all(self, results: Iterable[Results]) -> None:
        wanted = _merged(results)
        lacking = ((each, self.missing(each.key, groups).values()) for each, groups in wanted)
        with self.writing(lacking):
            missing = [(each, self.missing(each.key, groups)) for each, groups in wanted]
            self.make([(each, groups) for each, groups in missing if groups])
        for (collection, groups), (_, made) in zip(wanted, missing, strict=True):
            self.count(collection.key, groups, len(made))

    def nearest_stored(
        self, collection: Collection[Any], groups: Sequence[Group], shortest: Lifetime
    ) -> Iterator[Results]:
        """Yields the collection's results if they live so long, and else those of its sources."""
        if collection.per_utterance:
            groups = singly([*chain.from_iterable(groups)])
        if collection.is_stored:
            by_key = {collection.key_for(group): group for group in groups}
            brief = {k: g for k, g in by_key.items() if collection.lifetime(g) < shortest}
            yield collection, {key: group for key, group in by_key.items() if key not in brief}
            groups = [*self.missing(collection.key, brief).values()]
        for source in computations_in(collection.parts) if groups else ():
            if isinstance(source, Collection):
                yield from self.nearest_stored(source, groups, shortest)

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
        self.compare_together([(scorer, pairs)])
        distinct, uncounted = set(keys), self.index.uncounted[scorer.key]
        uncounted -= (new := uncounted & distinct)
        self.count(scorer.key, distinct, len(new))
        return self.read_scores(self.located(scorer.key, keys), pairs)

    def compare_together(self, comparisons: Iterable[Comparison]) -> None:
        comparisons = [*comparisons]
        with self.index.writing({scorer.key for scorer, _ in comparisons}):
            if not (unscored := [*self._unscored(comparisons)]):
                return
            self.fill_all(chain.from_iterable(map(self._read_by_tiles, unscored)))
            left = _merged(chain.from_iterable(map(self._left_to_tiles, unscored)))
            self.leave_to_tiles(left)
            self.compare(in_tiles(unscored, ChainMap(*(groups for _, groups in left))))

    def _unscored(self, comparisons: Sequence[Comparison]) -> Iterator[Unscored]:
        planned: dict[str, set[str]] = {}  # by scorer, since comparisons may repeat each other
        for scorer, pairs in comparisons:
            self.index.used.update(scorer.reach)
            there, seen = self.index[scorer.key], planned.setdefault(scorer.key, set())
            keys = enumerate(pairs.keys(with_text=scorer.depends_on_text))
            if missing := {key: at for at, key in keys if key not in there and key not in seen}:
                seen.update(missing)
                self.index.uncounted[scorer.key].update(missing)
                yield Unscored(scorer, pairs, [*missing.values()])

    def _read_by_tiles(self, unscored: Unscored) -> Iterator[Results]:
        """A test is in one tile, but a model may be in many: its temporary results are stored."""
        scorer, pairs, columns = unscored
        yield from self.nearest_stored(scorer.models, pairs.models_of(columns), Lifetime.RUN)
        yield from self.nearest_stored(scorer.tests, unscored.tests, Lifetime.STORE)

    def _left_to_tiles(self, unscored: Unscored) -> Iterator[Results]:
        needed = self.nearest_stored(unscored.scorer.tests, unscored.tests, Lifetime.RUN)
        return ((each, self.missing(each.key, groups)) for each, groups in needed)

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

    def writing(self, readers: Iterable[tuple[Computation, Iterable[Group]]]) -> Any:
        """Locks the result groups to which these computations' tasks on these groups may add."""
        lacking = set()
        for reader, groups in readers:
            self.index.used.update(reader.reach)
            groups = [*groups]
            for result_group, collection in reader.reach.items():
                units = zip(chain(*groups)) if collection.per_utterance else groups
                is_there = self.index[result_group].__contains__
                if not all(map(is_there, map(collection.key_for, units))):
                    lacking.add(result_group)
        return self.index.writing(lacking)

    def count(self, result_group: str, keys: Any, n_computed: int) -> None:
        self.progress.computed += n_computed
        self.progress.reused += len(keys) - n_computed
        self.note_problems(result_group, keys)

    def note_problems(self, result_group: str, keys: Iterable[str]) -> None:
        for entry in self.located(result_group, keys):
            self.problems += entry.note or ()


def _merged(results: Iterable[Results]) -> list[Results]:
    """Lists each collection once, with all the groups that are wanted of it."""
    merged: dict[str, Results] = {}
    for collection, groups in results:
        merged.setdefault(collection.key, (collection, {}))[1].update(groups)
    return [*merged.values()]
