"""Work on a store: finding which of the results that a stage asks for are missing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import chain, compress, filterfalse
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from toolz import groupby

from ...cluster.keys import key_of
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.packs import EntryRef
from ..data.dataset import Dataset
from ..data.utterances import Group, Pairs, taken_apart
from ..items import (
    Collection,
    Computation,
    Lifetime,
    PairScorer,
    Problem,
    ScoreRequest,
    Stored,
    Sum,
    Training,
    computations_in,
)
from ..work import Work
from .by_key import ByKey, Groups, keyed, merged
from .dealing import DistinctTests, Share, Unscored, in_blocks, in_tiles
from .early_stores import SecondOpinion
from .progress import Progress

Thing = TypeVar("Thing")
Results = tuple[Collection[Any], ByKey]
Source = tuple[Collection[Any], Groups]

FAN_IN = 16  # the sums of blocks that one task adds up


class StoreWork(Work, ABC):
    """A subclass says what happens to the missing results: a run makes them, a dry run counts."""

    def __init__(self, data: Dataset, index: StoreIndex, progress: Progress) -> None:
        super().__init__(data)
        self.index, self.progress, self.problems = index, progress, progress.problems
        # The trainings under way, each with the result groups that hold its blocks' sums.
        self.trainings: tuple[tuple[str, list[str]], ...] = ()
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
        missing = [(each, groups.without(self.index[each.key])) for each, groups in wanted]
        with self.writing(missing):  # another stage may have made some meanwhile
            missing = [(each, groups.without(self.index[each.key])) for each, groups in missing]
            self.make([(each, groups) for each, groups in missing if groups])
        for (collection, groups), (_, made) in zip(wanted, missing, strict=True):
            self.count(self.located(collection.key, groups), len(made))

    def nearest_stored(
        self,
        collection: Collection[Any],
        groups: Groups,
        shortest: Lifetime,
        *,
        only_missing: bool = False,
    ) -> Iterator[Results]:
        """Yields the collection's results if they live so long, and else those of its sources."""
        if collection.is_stored:
            by_key, lifetime = keyed(collection, groups), collection.lifetime
            if only_missing:
                by_key = by_key.without(self.index[collection.key])
            too_brief = (
                (key, group) for key, group in by_key.items() if lifetime(group) < shortest
            )
            brief = ByKey(too_brief, by_key.with_text)
            yield collection, by_key.without(brief)
            groups = brief.without(self.index[collection.key])
        elif collection.per_utterance:
            groups = taken_apart([*groups.values()] if isinstance(groups, ByKey) else groups)
        for source in computations_in(collection.parts) if groups else ():
            if isinstance(source, Collection):
                yield from self.nearest_stored(source, groups, shortest, only_missing=only_missing)

    def keep(self, training: Training) -> Stored:
        kind = training.key.partition("-")[0]
        key = f"{kind}-{key_of(training, self.data.background_key(training.depends_on_text))}"
        if self.index.has_mistake(key):
            # It lacks speech that was taken for damaged. What was made from it has its key.
            key = f"{kind}-{key_of(key)}"
        self.index.used.update(training.reach)
        with self.index.writing([key]):
            if missing := key not in self.index[key]:
                within = copy(self)
                within.trainings += ((key, []),)
                within.train(training, key)
            else:
                self.progress.rounds_done += 1
        self.count(self.located(key, [key]), int(missing))
        read = partial(self.index.store.read, self.index[key][key])
        return Stored(key, read, training, self.data.selection)

    def scores(self, scorer: PairScorer, pairs: Pairs) -> np.ndarray:
        """Scores are stored by test, so a new test costs only its own."""
        keys = pairs.keys(with_text=scorer.depends_on_text)
        self.score_together([(scorer, pairs)])
        entries, distinct = self.located(scorer.key, keys), set(keys)
        with self.index.writing([scorer.key]):
            n_uncounted = len(uncounted := self.index.uncounted[scorer.key])
            uncounted -= distinct
            n_computed = n_uncounted - len(uncounted)
        counted = entries if len(distinct) == len(keys) else self.located(scorer.key, distinct)
        self.count(counted, n_computed)
        return self.read_scores(entries, pairs)

    def score_together(self, requests: Iterable[ScoreRequest]) -> None:
        requests = [*requests]
        with self.index.writing({scorer.key for scorer, _ in requests}):
            if not (unscored := [*self._unscored(requests)]):
                return
            tests = DistinctTests.of(unscored)
            sources = _sources_of_tests(unscored, tests)
            self.fill_all(self._read_by_tiles(unscored, sources))
            left = _merged(
                chain.from_iterable(
                    self.nearest_stored(*each, Lifetime.RUN, only_missing=True) for each in sources
                )
            )
            self.leave_to_tiles(left)
            self.compare(in_tiles(unscored, tests, merged([groups for _, groups in left])))

    def _unscored(self, requests: Sequence[ScoreRequest]) -> Iterator[Unscored]:
        planned: dict[str, set[str]] = {}  # by scorer, since requests may repeat each other
        for scorer, pairs in requests:
            self.index.used.update(scorer.reach)
            keys, there = pairs.keys(with_text=scorer.depends_on_text), self.index[scorer.key]
            if self.index.has_all(scorer.key, keys):
                continue
            seen = planned.setdefault(scorer.key, set())
            missing = {*filterfalse(there.__contains__, keys)}
            missing -= seen & missing
            seen |= missing
            if missing:
                yield Unscored(scorer, pairs, _places_of(missing, keys))
        for result_group, keys in planned.items():
            self.index.uncounted[result_group] |= keys

    def _read_by_tiles(
        self, unscored: Sequence[Unscored], sources: Sequence[Source]
    ) -> Iterator[Results]:
        """A test is in one tile, but a model may be in many: its temporary results are stored."""
        for scorer, pairs, columns in unscored:
            yield from self.nearest_stored(scorer.models, pairs.models_of(columns), Lifetime.RUN)
        for source, tests in sources:
            yield from self.nearest_stored(source, tests, Lifetime.STORE)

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

    def writing(self, readers: Iterable[tuple[Computation, Groups]]) -> Any:
        """Locks the result groups to which these computations' tasks on these groups may add."""
        lacking = set()
        for reader, groups in readers:
            self.index.used.update(reader.reach)
            for result_group, collection in reader.reach.items():
                if not self.index.has_all(result_group, keyed(collection, groups)):
                    lacking.add(result_group)
        return self.index.writing(lacking)

    def count(self, entries: Sequence[EntryRef], n_computed: int) -> None:
        self.progress.computed += n_computed
        self.progress.reused += len(entries) - n_computed
        self.problems += _problems_in(entries)

    def note_problems(self, result_group: str, keys: Iterable[str]) -> None:
        self.problems += _problems_in(self.located(result_group, keys))


def _places_of(wanted: set[str], keys: Sequence[str]) -> list[int]:
    """Finds one place in the list for each of the wanted keys."""
    if len(wanted) == len(keys):
        return [*range(len(keys))]
    return [*{key: at for at, key in enumerate(keys) if key in wanted}.values()]


def _problems_in(entries: Iterable[EntryRef]) -> list[Problem]:
    return [*chain.from_iterable(filter(None, map(attrgetter("note"), entries)))]


def _sources_of_tests(unscored: Sequence[Unscored], tests: DistinctTests) -> list[Source]:
    """Lists once each collection that the scorers' tests are made from, with its tests."""
    found: dict[str, tuple[Collection[Any], np.ndarray]] = {}
    for (scorer, _, _), places in zip(unscored, tests.places, strict=True):
        for source in _sources_of(scorer.tests):
            _, is_read = found.setdefault(source.key, (source, np.zeros(len(tests.keys), bool)))
            is_read[places] = True
    read = ((each, [*compress(tests.groups, is_read.tolist())]) for each, is_read in found.values())
    return [(each, keyed(each, groups) if each.is_stored else groups) for each, groups in read]


def _sources_of(collection: Collection[Any]) -> Iterator[Collection[Any]]:
    """Yields the nearest collections that are stored, or that take their groups apart."""
    if collection.is_stored or collection.per_utterance:
        yield collection
        return
    for source in computations_in(collection.parts):
        if isinstance(source, Collection):
            yield from _sources_of(source)


def _merged(results: Iterable[Results]) -> list[Results]:
    """Lists each collection once, with all the groups that are wanted of it."""
    alike = groupby(lambda each: each[0].key, results).values()
    return [(each[0][0], merged([groups for _, groups in each])) for each in alike]
