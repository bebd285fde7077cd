"""Work on a cluster: tasks for what is missing. They meet only in the store; Dask places them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ...cluster.keys import key_of
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.packs import Entry, EntryRef
from ...cluster.workers.pool import Pool
from ..data.dataset import Dataset
from ..data.recordings import Recording
from ..data.utterances import Group, Pairs, group_key, in_reading_order, seconds_of, singly
from ..items import Arrays, Collection, Computation, Item, PairScorer, Sum, Training, Value, add_up
from . import tasks
from .cache import TaskCache, as_note
from .originals import CheckedReading
from .probing import probe_audio
from .progress import Progress
from .store_work import FAN_IN, StoreWork, in_blocks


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

    def make(self, collection: Collection[Any], missing: Mapping[str, Group]) -> None:
        groups = [*missing.values()]
        groups = [groups[at] for at in in_reading_order(groups)]
        blocks = in_blocks(groups, map(seconds_of, groups))
        inputs = (self._input(block, collection, block) for block in blocks)
        self._send(partial(tasks.fill, collection), inputs, len(blocks))

    def values(self, collection: Collection[Value], groups: Sequence[Group]) -> list[Value | None]:
        self.fill(collection, groups)
        reading = CheckedReading(self._originals(groups), _files_of(collection))
        with self.index.store.reader() as reader, reading:
            cache = TaskCache(reader, {key: self.index[key] for key in collection.reach})
            values: list[Value | None] = [None] * len(groups)
            for at in in_reading_order(groups):
                values[at] = Item(cache, groups[at]).get(collection)
        reading.check()
        self.problems += cache.problems
        return values

    def train(self, training: Training, key: str) -> None:
        if self.is_finished:
            raise NotStoredError(self.progress.name)
        n_earlier = len(self.problems)
        entry = Entry(training.train(self), as_note(self.problems[n_earlier:]))
        self.index.add({key: self.index.store.write(key, {key: entry})})
        for sums in self.trainings[-1][1]:  # which were stored only for a resumed run
            self.index.discard(sums)

    def total(self, summand: Sum, groups: Sequence[Group], *, one_block: bool = False) -> Arrays:
        sums, blocks = self.blocks_to_sum(summand, groups, one_block)
        with_text = summand.depends_on_text
        keys = [key_of([group_key(g, with_text=with_text) for g in block]) for block in blocks]
        with self.writing(summand, groups):
            missing = self.missing(sums, dict(zip(keys, blocks, strict=True)))
            inputs = (self._input(each, summand, each[1]) for each in missing.items())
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

    def compare(self, scorer: PairScorer, pairs: Pairs, blocks: Sequence[Sequence[int]]) -> None:
        if blocks and self.is_finished:
            raise NotStoredError(self.progress.name)
        keys = pairs.keys(with_text=scorer.depends_on_text)
        ranks = np.argsort(in_reading_order(pairs.models))

        def tile(columns: Sequence[int]) -> tasks.TaskInput:
            needed = pairs.models_of(columns)
            needed = needed[np.argsort(ranks[needed])]
            places = np.empty(len(pairs.models), np.int32)
            places[needed] = np.arange(len(needed))
            models, tests = [pairs.models[r] for r in needed], [pairs.tests[c] for c in columns]
            rows, counts = places[pairs.rows_of(columns)], pairs.counts[columns]
            block = tasks.Tile([keys[c] for c in columns], tests, models, rows, counts)
            return self._input(block, scorer, [*models, *tests])

        self._send(partial(tasks.score_tile, scorer), map(tile, blocks), len(blocks))

    def read_scores(self, entries: Sequence[EntryRef], pairs: Pairs) -> np.ndarray:
        scores = np.empty(len(pairs))
        with self.index.store.reader() as reader:
            for column, own in reader.read_many(entries, "scores"):
                scores[pairs.by_test[column]] = own
        return scores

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

    def _input(self, block: Any, reader: Computation, groups: Sequence[Group]) -> tasks.TaskInput:
        """A task is told where to find what exists already of all that it may read."""
        units = [*groups, *singly([each for group in groups if len(group) > 1 for each in group])]
        stored = {}
        for result_group, collection in reader.reach.items():
            listing, keys = self.index[result_group], map(collection.key_for, units)
            stored[result_group] = {key: listing[key] for key in keys if key in listing}
        return tasks.TaskInput(block, stored, self._originals(groups), _files_of(reader))

    def _originals(self, groups: Sequence[Group]) -> dict[str, Any]:
        known = self.index.originals
        return {each.path: known[each.path] for each in chain(*groups) if each.path in known}


def _files_of(computation: Computation) -> dict[Path, str]:
    return {path: key for part in computation.all_parts for path, key in part.keys_of_files.items()}
