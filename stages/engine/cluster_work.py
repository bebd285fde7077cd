"""Work on a cluster: tasks for what is missing. They meet only in the store; Dask places them."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ...cluster.keys import key_of
from ...cluster.memory import release_freed_memory
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.packs import Entry, EntryRef
from ...cluster.threads import in_thread
from ...cluster.workers.pool import InlinePool, Pool
from ..data.dataset import Dataset
from ..data.recordings import Recording
from ..data.utterances import Group, Pairs, group_key, in_reading_order, seconds_of, singly
from ..items import Arrays, Collection, Computation, Lifetime, Sum, Training, Value, add_up
from ..work import Result, Thing
from . import tasks
from .cache import TaskCache, as_note
from .dealing import USUAL_BLOCK, Share, in_blocks_by_group
from .originals import CheckedReading
from .probing import probe_audio
from .progress import Progress
from .store_work import FAN_IN, Results, StoreWork
from .tiles import Part

MANY_TILES = 64


class NotStoredError(Exception):
    """A finished run lacks a result of the stage that is named."""


class ClusterWork(StoreWork):
    """Sends out tasks. If the run `is_finished`, it refuses to train or to score anew."""

    def __init__(
        self,
        data: Dataset,
        index: StoreIndex,
        progress: Progress,
        pool: Pool,
        is_finished: bool = False,
    ) -> None:
        super().__init__(data, index, progress)
        self.pool, self.is_finished = pool, is_finished

    def make(self, missing: Sequence[Results]) -> None:
        collections = [collection for collection, _ in missing]
        blocks = in_blocks_by_group([groups for _, groups in missing])
        inputs = (self._input(own, collections, [group for group, _ in own]) for own in blocks)
        self._send(partial(tasks.fill, collections), inputs, len(blocks))

    def values(self, collection: Collection[Value], groups: Sequence[Group]) -> list[Value | None]:
        # What would be removed after the run is made here if it is little, so that a run that
        # finds all else done starts no workers.
        is_little = not self.trainings and sum(map(seconds_of, groups)) < USUAL_BLOCK
        shortest = Lifetime.STORE if is_little else Lifetime.RUN
        self.fill_all(self.nearest_stored(collection, groups, shortest))
        reading = CheckedReading(self._originals(groups), _files_of([collection]))
        with self.index.store.reader() as reader, reading:
            cache = TaskCache(reader, {key: self.index[key] for key in collection.reach})
            values: list[Value | None] = [None] * len(groups)
            for at in in_reading_order(groups):
                values[at] = cache.turn_to(groups[at]).get(collection)
        reading.check()
        self.problems += cache.problems
        return values

    def train(self, training: Training, key: str) -> None:
        if self.is_finished:
            raise NotStoredError(self.progress.name)
        n_earlier = len(self.problems)
        entry = Entry(training.train(self), as_note(self.problems[n_earlier:]))
        store, temporary_group = self.index.store, self.index.temporary_group
        listing = tasks.write(store, temporary_group, key, {key: entry}, training.lifetime)
        self.index.add({key: listing})
        for sums in self.trainings[-1][1]:  # which were stored only for a resumed run
            self.index.discard(sums)

    def total(self, summand: Sum, groups: Sequence[Group], *, one_block: bool = False) -> Arrays:
        sums, blocks = self.blocks_to_sum(summand, groups, one_block)
        with_text = summand.depends_on_text
        keys = [key_of([group_key(g, with_text=with_text) for g in block]) for block in blocks]
        with self.writing([(summand, groups)]):
            missing = self.missing(sums, dict(zip(keys, blocks, strict=True)))
            inputs = (self._input(each, [summand], each[1]) for each in missing.items())
            self._send(partial(tasks.sum_block, summand, sums), inputs, len(missing))
        self.note_problems(sums, keys)
        while len(keys) > FAN_IN:
            branches = [keys[first : first + FAN_IN] for first in range(0, len(keys), FAN_IN)]
            keys = [key_of(branch) for branch in branches]
            missing = self.missing(sums, dict(zip(keys, branches, strict=True)))
            terms = ((key, self.located(sums, branch)) for key, branch in missing.items())
            inputs = (tasks.TaskInput(each, {}, {}, {}) for each in terms)
            self._send(partial(tasks.sum_sums, sums), inputs, len(missing), rounds=0)
        return add_up(map(self.index.store.read, self.located(sums, keys)))

    def compare(self, tiles: Sequence[Sequence[Share]]) -> None:
        if self.is_finished:
            raise NotStoredError(self.progress.name)
        scorers = {share.scorer.key: share.scorer for tile in tiles for share in tile}
        numbers = {key: number for number, key in enumerate(scorers)}
        if len(tiles) > MANY_TILES:
            release_freed_memory()  # that of the planning, since local workers now need their most

        def input_of(shares: Sequence[Share]) -> tasks.TaskInput:
            parts, keys = [], []
            for scorer, pairs, columns, positions in shares:
                parts.append(Part(numbers[scorer.key], pairs.on_tests(columns), positions))
                every = pairs.keys(with_text=scorer.depends_on_text)
                keys.append([every[column] for column in columns])
            sides = (chain(part.pairs.models, part.pairs.tests) for part in parts)
            groups = {id(group): group for group in chain.from_iterable(sides)}
            return self._input((parts, keys), [*scorers.values()], [*groups.values()])

        self._send(partial(tasks.score_tile, [*scorers.values()]), map(input_of, tiles), len(tiles))

    def read_scores(self, entries: Sequence[EntryRef], pairs: Pairs) -> np.ndarray:
        scores = np.empty(len(pairs))
        with self.index.store.reader() as reader:
            for columns, own in reader.read_many(entries, "scores"):
                scores[pairs.places_of(columns)] = own
        return scores

    def side_by_side(
        self, function: Callable[[Thing], Result], things: Iterable[Thing]
    ) -> list[Result]:
        if isinstance(self.pool, InlinePool):  # whose caller has asked for no threads
            return super().side_by_side(function, things)
        wait(calls := [in_thread(function, each) for each in things])
        return [call.result() for call in calls]

    def recordings(self, paths: Sequence[str]) -> dict[str, Recording]:
        return probe_audio(paths, self.index, self.pool, self.progress)

    def _send(
        self, job: tasks.Job, inputs: Iterable[tasks.TaskInput], n_tasks: int, rounds: int = 1
    ) -> None:
        if not n_tasks:
            return
        task = partial(tasks.run_task, self.index.store, job)
        for result in self.pool.map(self.progress.name, task, inputs):
            self.index.add(result.listings)
            self.progress.tasks += 1
            self.progress.task_seconds += result.seconds
            self.progress.rounds_done += rounds / n_tasks

    def _input(
        self, block: Any, readers: Sequence[Computation], groups: Sequence[Group]
    ) -> tasks.TaskInput:
        """A task is told where to find what exists already of all that it may read."""
        units = [*groups, *singly([each for group in groups if len(group) > 1 for each in group])]
        stored = {}
        for result_group, collection in ChainMap(*(each.reach for each in readers)).items():
            listing, keys = self.index[result_group], map(collection.key_for, units)
            stored[result_group] = {key: listing[key] for key in keys if key in listing}
        originals, temporary_group = self._originals(groups), self.index.temporary_group
        return tasks.TaskInput(block, stored, originals, _files_of(readers), temporary_group)

    def _originals(self, groups: Sequence[Group]) -> dict[str, Any]:
        known = self.index.originals
        return {each.path: known[each.path] for each in chain(*groups) if each.path in known}


def _files_of(readers: Sequence[Computation]) -> dict[Path, str]:
    parts = (part for each in readers for part in each.all_parts)
    return {path: key for part in parts for path, key in part.keys_of_files.items()}
