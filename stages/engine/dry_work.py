"""A dry run: the stages ask for all that they would, and what is missing is counted, not made."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np
from toolz import groupby

from ...cluster.storage.index import StoreIndex
from ...cluster.storage.packs import Entry, EntryRef
from ...cluster.storage.store import Listing, Store
from ...cluster.workers.pool import InlinePool, Pool
from ..data.recordings import Recording
from ..data.utterances import Group, Pairs, seconds_of
from ..items import Arrays, Collection, Computation, Sum, Training, Value
from . import probing
from .by_key import ByKey, Groups, keyed, merged
from .dealing import Share, in_blocks
from .estimates import RECORD, decodes, kept_sources, n_frames, stored_bytes, supervector_bytes
from .progress import Progress
from .store_work import FAN_IN, Results, StoreWork

PLANNED = EntryRef("", 0, None)
FILES_READ = 3000  # of those that no run has seen: the others' lengths are guessed from their sizes
BYTES_READ = 1.5e9
MOST_SAMPLED = 500  # about, if there are more files than can be read


class NotTrainedError(Exception):
    """A dry run has come to what it cannot know without doing the work."""


@dataclass
class Cost:
    frames: float = 0.0  # to decode, counting pauses too
    bytes: float = 0.0


class DryStore(Store):
    def write(self, result_group: str, entries: Mapping[str, Entry]) -> Listing:
        return {key: PLANNED._replace(note=entry.note) for key, entry in entries.items()}

    def read(self, entry: EntryRef) -> dict[str, np.ndarray]:
        if not entry.pack:
            raise NotTrainedError
        return super().read(entry)

    def remove(self, group_or_pack: str) -> None:
        pass


class DryWork(StoreWork):
    def __init__(self, costs: dict[str, Cost], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._cost = costs.setdefault(self.progress.name, Cost())
        self._is_making_up = False

    def remark(self, text: str) -> None:
        if not self._is_making_up:  # what a stage finds in placeholders is not so
            super().remark(text)

    def values(self, collection: Collection[Value], groups: Sequence[Group]) -> list[Value | None]:
        self.fill(collection, groups)
        self._end_training()
        return [None] * len(groups)

    def recordings(self, paths: Sequence[str]) -> dict[str, Recording]:
        return probe_sample(paths, self.index, InlinePool(), self.progress)

    def total(self, summand: Sum, groups: Sequence[Group], *, one_block: bool = False) -> Arrays:
        result_group, blocks = self.blocks_to_sum(summand, groups, one_block)
        n_tasks = n_sums = len(blocks)
        while n_sums > FAN_IN:
            n_tasks += (n_sums := -(-n_sums // FAN_IN))
        share = max(1 - len(self.index[result_group]) / n_tasks, 0)
        self.progress.tasks += round(n_tasks * share)
        self._decode(summand, share * sum(map(seconds_of, groups)))
        self._plan_sources(summand, groups)
        raise NotTrainedError

    def make(self, missing: Sequence[Results]) -> None:
        for collection, groups in missing:
            self._plan(collection, groups)
        seconds = merged([groups for _, groups in missing]).seconds
        self.progress.tasks += len(in_blocks(range(len(seconds)), seconds.tolist()))

    def leave_to_tiles(self, missing: Iterable[Results]) -> None:
        for collection, groups in missing:
            self._decode(collection, float(groups.seconds.sum()))
            self._plan_sources(collection, groups)

    def train(self, training: Training, key: str) -> None:
        """Follows a training up to the first thing that it would have to wait for."""
        with suppress(NotTrainedError):
            training.train(self)
        self._cost.bytes += 4 * supervector_bytes(training)  # means and variances, as float64
        self.index[key][key] = PLANNED

    def compare(self, tiles: Sequence[Sequence[Share]]) -> None:
        self.progress.tasks += len(tiles)
        for shares in groupby(
            lambda each: (each.scorer.key, id(each.pairs)), chain(*tiles)
        ).values():
            scorer, pairs = shares[0][:2]
            columns = np.sort(np.concatenate([share.columns for share in shares]))
            keys = map(pairs.keys(with_text=scorer.depends_on_text).__getitem__, columns.tolist())
            self.index[scorer.key].update(zip(keys, repeat(PLANNED)))
            self._cost.bytes += len(columns) * RECORD + 8 * int(pairs.counts[columns].sum())
            if decodes(scorer.tests):
                seconds = np.array([seconds_of(pairs.tests[column]) for column in columns])
                self._decode(scorer.tests, float(seconds @ (pairs.counts[columns] + 1)))

    def read_scores(self, entries: Sequence[EntryRef], pairs: Pairs) -> np.ndarray:
        self._end_training()
        self._is_making_up = True
        return np.zeros(len(pairs))

    def count(self, entries: Sequence[EntryRef], n_computed: int) -> None:
        """Does not count as reused what an earlier stage would still have to compute."""
        super().count([*filter(attrgetter("pack"), entries)], 0)
        self.progress.computed += n_computed

    def _end_training(self) -> None:
        if self.trainings:
            raise NotTrainedError

    def _plan(self, collection: Collection[Any], groups: ByKey) -> None:
        if missing := groups.without(self.index[collection.key]):
            self.index[collection.key].update(zip(missing, repeat(PLANNED)))
            seconds = float(missing.seconds.sum())
            self._cost.bytes += stored_bytes(collection, len(missing), seconds)
            self._decode(collection, seconds * collection.parts.get("passes", 1))
            self._plan_sources(collection, missing)

    def _plan_sources(self, computation: Computation, groups: Groups) -> None:
        """Counts the stored results that tasks would make on the way."""
        for source in kept_sources(computation):
            self._plan(source, keyed(source, groups))

    def _decode(self, computation: Computation, seconds: float) -> None:
        if decodes(computation):
            self._cost.frames += n_frames(computation, seconds)


def probe_sample(
    paths: Sequence[str], index: StoreIndex, pool: Pool, progress: Progress
) -> dict[str, Recording]:
    """Probes as `probe_audio` does, but stores nothing, and samples if many files are new."""
    files, known = probing.stamped(paths), index[probing.RESULT_GROUP]
    entries = ((file.path, known.get(file.stamp())) for file in files) if known else ()
    found = {path: probing.recording_from(*entry.note) for path, entry in entries if entry}
    new = [file for file in files if file.path not in found] if found else files
    sizes = [file.size for file in new]
    progress.computed, progress.reused = len(new), len(found)
    progress.tasks = len(probing.blocks_of(new))
    excess = max(len(new) / FILES_READ, sum(sizes) / BYTES_READ)
    sample = new if excess < 1 else new[:: max(int(excess) + 1, len(new) // MOST_SAMPLED)]
    found |= {file.path: probing.describe(file.path) for file in sample}
    if len(sample) == len(new):
        return found
    progress.remarks.append(
        f"the lengths of {len(new) - len(sample):,} new files are guessed from their sizes, and "
        "none of them is taken for a copy of a known one"
    )
    n_bytes = sum([file.size for file in files if file.path in found])
    rate = sum(each.seconds for each in found.values()) / max(n_bytes, 1)
    pairs = zip(new, sizes, strict=True)
    guessed = {file.path: Recording(file.path, None, size * rate) for file, size in pairs}
    guessed.update(found)
    return guessed
