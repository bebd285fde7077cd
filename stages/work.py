"""What a stage can ask for: results per item, sums over items, scores, and trained results kept.

Each request looks in the store first and sends out tasks for what is missing, so that running
again is resuming.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from operator import mul
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..cluster.blocks import deal
from ..cluster.keys import key_of
from ..cluster.packs import Arrays, Entry
from ..cluster.pool import Pool
from ..cluster.shelves import Shelves
from ..cluster.store import Address, Listing
from . import tasks
from .data.originals import CheckedReading
from .data.second_opinion import SecondOpinion
from .data.utterances import Group, Pairs, group_key, in_reading_order, singly
from .items import (
    Collection,
    Computation,
    Desk,
    Item,
    Stored,
    Sum,
    Training,
    as_note,
    computations_in,
)
from .progress import Progress

if TYPE_CHECKING:
    from .data.dataset import Dataset

Thing = TypeVar("Thing")

# In seconds of audio. Blocks grow past the usual size only in a corpus that has enough of them for
# hundreds of workers, whose scheduler would not keep up with short tasks.
SHORTEST_BLOCK, USUAL_BLOCK, LONGEST_BLOCK = 120.0, 2400.0, 19_200.0
ENOUGH_BLOCKS = 1024
ITEM_SECONDS = 8.0  # what an item weighs beyond its audio, which bounds the results in a block
MODELS_A_WEIGHT = 32  # a test that is compared with more models than this weighs more
FAN_IN = 16


class Work:
    def __init__(self, data: "Dataset", shelves: Shelves, pool: Pool, progress: Progress) -> None:
        self.data, self.shelves, self.pool, self.progress = data, shelves, pool, progress
        self._keeping: list[tuple[str, list[str]]] = []  # under way, with their scratch shelves
        shelves.is_mistaken = shelves.is_mistaken or SecondOpinion(data)

    def remark(self, text: str) -> None:
        """Tells the user something that the stage decided."""
        if text not in self.progress.remarks:
            self.progress.remarks.append(text)

    def expect(self, rounds: int) -> None:
        """Says how many rounds the stage will take, for its progress bar."""
        self.progress.rounds = max(rounds, 1)

    def fill(self, collection: Collection[Any], groups: Sequence[Group]) -> None:
        """Sees that each group's result is in the store, or else all that it is made from."""
        if collection.per_utterance:
            groups = singly([*chain.from_iterable(groups)])
        if not collection.kept:
            for source in computations_in(collection.parts):
                if isinstance(source, Collection):
                    self.fill(source, groups)
            return
        wanted = {collection.key_for(group): group for group in groups}
        with self._writing(collection, self._missing(collection.key, wanted).values()):
            missing = self._missing(collection.key, wanted)
            self._make(collection, missing)
        self._count(collection.key, wanted, len(missing))

    def _make(self, collection: Collection[Any], missing: Mapping[str, Group]) -> None:
        groups = [*missing.values()]
        groups = [groups[at] for at in in_reading_order(groups)]
        blocks = in_blocks(groups, map(seconds_of, groups))
        orders = (self._order(block, collection, block) for block in blocks)
        self._send(partial(tasks.fill, collection), orders, len(blocks))

    def values(self, collection: Collection[Thing], groups: Sequence[Group]) -> list[Thing | None]:
        """Each group's result, or None if it has none, brought to the client: keep them small."""
        self.fill(collection, groups)
        reading = CheckedReading(self._originals(groups), _files_of(collection))
        with self.shelves.store.reader() as reader, reading:
            desk = Desk(reader, {key: self.shelves[key] for key in collection.reach})
            values: list[Thing | None] = [None] * len(groups)
            for at in in_reading_order(groups):
                values[at] = Item(desk, groups[at]).get(collection)
        reading.check()
        self.progress.problems += desk.problems
        return values

    def keep(self, training: Training) -> Stored:
        """The training's result, which may depend on its fields and the background speech alone."""
        kind = training.key.partition("-")[0]
        key = f"{kind}-{key_of(training, self.data.background_key(training.depends_on_text))}"
        if self.shelves.has_mistake(key):
            # It lacks speech that was taken for damaged. What was made from it has its key.
            key = f"{kind}-{key_of(key)}"
        self.shelves.used.update(training.reach)
        with self.shelves.writing([key]):
            if missing := key not in self.shelves[key]:
                self._train(training, key)
            else:
                self.progress.rounds_done += 1
        self._count(key, [key], int(missing))
        address = self.shelves[key][key]
        return Stored(key, self.shelves.store, address if address.pack else None, training)

    def _train(self, training: Training, key: str) -> None:
        n_earlier = len(self.progress.problems)
        with self._scratch(key):
            arrays = training.train(self)
            entry = Entry(arrays, as_note(self.progress.problems[n_earlier:]))
            self.shelves.add({key: self.shelves.store.write(key, {key: entry})})

    def total(self, summand: Sum, groups: Sequence[Group], *, one_block: bool = False) -> Arrays:
        """For a `Training`: adds up blocks of the groups, in a tree fixed by their order."""
        shelf, blocks = self._blocks_to_sum(summand, groups, one_block)
        keys = [_block_key(block, summand) for block in blocks]
        keyed = dict(zip(keys, blocks, strict=True))
        with self._writing(summand, groups):
            missing = self._missing(shelf, keyed)
            orders = (self._order(each, summand, each[1]) for each in missing.items())
            self._send(partial(tasks.sum_block, summand, shelf), orders, len(missing))
        self._note_problems(shelf, keys)
        while len(keys) > FAN_IN:
            branches = [keys[first : first + FAN_IN] for first in range(0, len(keys), FAN_IN)]
            keys = [key_of(branch) for branch in branches]
            missing = self._missing(shelf, dict(zip(keys, branches, strict=True)))
            orders = (
                tasks.Order((key, self._located(shelf, each)), {}, {}, {})
                for key, each in missing.items()
            )
            self._send(partial(tasks.sum_sums, shelf), orders, len(missing), rounds=0)
        with self.shelves.store.reader() as reader:
            return tasks.add_up(map(reader.read, self._located(shelf, keys)))

    def _blocks_to_sum(
        self, summand: Sum, groups: Sequence[Group], one_block: bool
    ) -> tuple[str, list[Sequence[Group]]]:
        """And the shelf for their sums."""
        owner, scratch = self._keeping[-1]
        scratch.append(shelf := f"sums-{key_of(owner, summand)}")
        if self.shelves.has_mistake(shelf):  # which its sums of sums would not show
            scratch.append(shelf := f"sums-{key_of(shelf)}")
        return shelf, [groups] if one_block else in_blocks(groups, map(summand.weight, groups))

    def scores(self, comparison: tasks.Comparison, pairs: Pairs) -> np.ndarray:
        """A score for each pair. They are filed by test, so a new test costs only its own."""
        keys = pairs.keys(with_text=comparison.depends_on_text)
        self.shelves.used.update(comparison.reach)
        with self.shelves.writing([comparison.key]):
            there = self.shelves[comparison.key]
            missing = {keys[at]: at for at in pairs.test_order if keys[at] not in there}
            columns = [*missing.values()]
            tests = [pairs.tests[column] for column in columns]
            self.fill(comparison.models, [pairs.models[row] for row in pairs.models_of(columns)])
            self.fill(comparison.tests, tests)
            shares = np.maximum(pairs.counts[columns] / MODELS_A_WEIGHT, 1).tolist()
            blocks = in_blocks(columns, map(mul, map(comparison.weight, tests), shares))
            self._compare(comparison, pairs, keys, blocks)
        self._count(comparison.key, set(keys), len(missing))
        return self._read_scores(self._located(comparison.key, keys), pairs)

    def _compare(
        self,
        comparison: tasks.Comparison,
        pairs: Pairs,
        keys: Sequence[str],
        blocks: Sequence[Sequence[int]],
    ) -> None:
        ranks = np.argsort(in_reading_order(pairs.models))

        def order(columns: Sequence[int]) -> tasks.Order:
            needed = pairs.models_of(columns)
            needed = needed[np.argsort(ranks[needed])]
            places = np.empty(len(pairs.models), np.int32)
            places[needed] = np.arange(len(needed))
            models, tests = [pairs.models[r] for r in needed], [pairs.tests[c] for c in columns]
            rows = places[pairs.rows_of(columns)]
            tile = tasks.Tile(
                [keys[c] for c in columns], tests, models, rows, pairs.counts[columns]
            )
            return self._order(tile, comparison, [*models, *tests])

        self._send(partial(tasks.score_tile, comparison), map(order, blocks), len(blocks))

    def _read_scores(self, addresses: Sequence[Address], pairs: Pairs) -> np.ndarray:
        scores = np.empty(len(pairs))
        with self.shelves.store.reader() as reader:
            for column, own in reader.read_many(addresses, "scores"):
                scores[pairs.by_test[column]] = own
        return scores

    def _send(
        self,
        job: Callable[[Desk, Any], None],
        orders: Iterable[tasks.Order],
        n_tasks: int,
        rounds: int = 1,
    ) -> None:
        if not n_tasks:
            return
        task = tasks.Task(self.shelves.store, job)
        for receipt in self.pool.map(self.progress.name, task, orders):
            self.shelves.add(receipt.listings)
            self.progress.tasks += 1
            self.progress.task_seconds += receipt.seconds
            self.progress.rounds_done += rounds / n_tasks

    def _missing(self, shelf: str, wanted: Mapping[str, Thing]) -> dict[str, Thing]:
        listing = self.shelves[shelf]
        return {key: thing for key, thing in wanted.items() if key not in listing}

    def _located(self, shelf: str, keys: Iterable[str]) -> list[Address]:
        return [*map(self.shelves[shelf].__getitem__, keys)]

    def _order(self, block: Any, reader: Computation, groups: Sequence[Group]) -> tasks.Order:
        addresses = self._addresses(reader, groups)
        return tasks.Order(block, addresses, self._originals(groups), _files_of(reader))

    def _originals(self, groups: Sequence[Group]) -> dict[str, Any]:
        known = self.shelves.originals
        return {each.path: known[each.path] for each in chain(*groups) if each.path in known}

    def _addresses(self, reader: Computation, groups: Sequence[Group]) -> dict[str, Listing]:
        """Where a task finds what exists already of all that it may read."""
        units = [*groups, *singly([each for group in groups if len(group) > 1 for each in group])]
        addresses = {}
        for shelf, collection in reader.reach.items():
            listing, keys = self.shelves[shelf], map(collection.key_for, units)
            addresses[shelf] = {key: listing[key] for key in keys if key in listing}
        return addresses

    def _writing(self, reader: Computation, groups: Iterable[Group]) -> Any:
        """Locks the shelves to which tasks on these groups may add."""
        self.shelves.used.update(reader.reach)
        groups = [*groups]
        return self.shelves.writing(
            shelf
            for shelf, collection in reader.reach.items()
            if any(
                collection.key_for(unit) not in self.shelves[shelf]
                for unit in (zip(chain(*groups)) if collection.per_utterance else groups)
            )
        )

    @contextmanager
    def _scratch(self, key: str) -> Iterator[None]:
        """Blocks' sums stay in the store, for a resumed run, until their result is there."""
        self._keeping.append((key, shelves := []))
        yield
        self._keeping.pop()
        for shelf in shelves:
            self.shelves.discard(shelf)

    def _count(self, shelf: str, keys: Any, n_computed: int) -> None:
        self.progress.computed += n_computed
        self.progress.reused += len(keys) - n_computed
        self._note_problems(shelf, keys)

    def _note_problems(self, shelf: str, keys: Iterable[str]) -> None:
        for address in self._located(shelf, keys):
            self.progress.problems += address.note or ()


def seconds_of(group: Group) -> float:
    return sum([utterance.seconds for utterance in group])


def in_blocks(things: Sequence[Thing], seconds: Iterable[float]) -> list[Sequence[Thing]]:
    """By a rule that knows nothing of the workers, so that sums are the same on any cluster."""
    weights = np.fromiter(seconds, float) + ITEM_SECONDS
    total = weights.sum()
    limit = np.clip(total / 3, SHORTEST_BLOCK, USUAL_BLOCK)
    return deal(things, weights, np.clip(total / ENOUGH_BLOCKS, limit, LONGEST_BLOCK))


def _files_of(computation: Computation) -> dict[Path, str]:
    parts = computation.all_parts
    return {path: key for part in parts for path, key in part.keys_of_files.items()}


def _block_key(block: Sequence[Group], summand: Sum) -> str:
    return key_of([group_key(group, with_text=summand.depends_on_text) for group in block])
