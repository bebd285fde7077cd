"""A dry run: the stages ask for all that they would, and what is missing is counted, not made."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from ...cluster.packs import Arrays, Entry
from ...cluster.pool import Pool
from ...cluster.shelves import Shelves
from ...cluster.store import Address, Listing, Store
from ..data import survey
from ..data.survey import File, Recording
from ..data.utterances import Group, Pairs, singly
from ..items import Collection, Computation, NotTrainedError, Sum, Training
from ..progress import Progress
from ..tasks import Comparison
from ..work import FAN_IN, Work, in_blocks, seconds_of
from .estimates import RECORD, Extent, decodes, extent_of, kept_sources, model_bytes, stored_bytes

Thing = TypeVar("Thing")

PLANNED = Address("", 0, None)
FILES_READ = 3000  # of those that no run has seen: the others' lengths are guessed from their sizes
BYTES_READ = 1.5e9


@dataclass
class Cost:
    frames: float = 0.0  # to decode, counting pauses too
    bytes: float = 0.0


@dataclass
class Ledger:
    """What the stages of one dry run share."""

    costs: dict[str, Cost] = field(default_factory=dict)  # by stage
    extents: dict[str, Extent] = field(default_factory=dict)  # of untrained models, by key


class DryStore(Store):
    def write(self, shelf: str, entries: Mapping[str, Entry]) -> Listing:
        return {key: PLANNED._replace(note=entry.note) for key, entry in entries.items()}

    def remove(self, shelf_or_pack: str) -> None:
        pass


class DryWork(Work):
    def __init__(self, ledger: Ledger, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._extents = ledger.extents
        self._cost = ledger.costs.setdefault(self.progress.name, Cost())
        self._is_making_up = False

    def remark(self, text: str) -> None:
        if not self._is_making_up:  # what a stage finds in placeholders is not so
            super().remark(text)

    def values(self, collection: Collection[Thing], groups: Sequence[Group]) -> list[Thing | None]:
        self.fill(collection, groups)
        self._end_training()
        return [None] * len(groups)

    def total(self, summand: Sum, groups: Sequence[Group], *, one_block: bool = False) -> Arrays:
        shelf, blocks = self._blocks_to_sum(summand, groups, one_block)
        n_tasks = n_sums = len(blocks)
        while n_sums > FAN_IN:
            n_tasks += (n_sums := -(-n_sums // FAN_IN))
        share = max(1 - len(self.shelves[shelf]) / n_tasks, 0)
        self.progress.tasks += round(n_tasks * share)
        self._decode(summand, share * sum(map(seconds_of, groups)))
        self._plan_sources(summand, groups)
        raise NotTrainedError

    def _make(self, collection: Collection[Any], missing: Mapping[str, Group]) -> None:
        self._plan(collection, missing)
        self.progress.tasks += len(in_blocks([*missing], map(seconds_of, missing.values())))

    def _train(self, training: Training, key: str) -> None:
        """Follows a training up to the first thing that it would have to wait for."""
        self._keeping.append((key, []))
        with suppress(NotTrainedError):
            training.train(self)
        self._keeping.pop()
        extent = extent_of(training, self._extents)
        extent = extent._replace(states=training.expected_states(extent.states, self))
        self._extents[key] = extent
        self._cost.bytes += model_bytes(extent)
        self.shelves[key][key] = PLANNED

    def _compare(
        self,
        comparison: Comparison,
        pairs: Pairs,
        keys: Sequence[str],
        blocks: Sequence[Sequence[int]],
    ) -> None:
        columns = [*chain.from_iterable(blocks)]
        self.progress.tasks += len(blocks)
        self.shelves[comparison.key].update(dict.fromkeys([keys[at] for at in columns], PLANNED))
        self._cost.bytes += len(columns) * RECORD + 8 * int(pairs.counts[columns].sum())
        if columns and decodes(comparison.tests):
            seconds = np.array([seconds_of(pairs.tests[column]) for column in columns])
            self._decode(comparison.tests, float(seconds @ (pairs.counts[columns] + 1)))

    def _read_scores(self, addresses: Sequence[Address], pairs: Pairs) -> np.ndarray:
        self._end_training()
        self._is_making_up = True
        return np.zeros(len(pairs))

    def _count(self, shelf: str, keys: Any, n_computed: int) -> None:
        """What an earlier stage would compute is not there yet."""
        listing = self.shelves[shelf]
        super()._count(shelf, [key for key in keys if listing[key].pack], 0)
        self.progress.computed += n_computed

    def _end_training(self) -> None:
        if self._keeping:
            raise NotTrainedError

    def _plan(self, collection: Collection[Any], missing: Mapping[str, Group]) -> None:
        if missing:
            self.shelves[collection.key].update(dict.fromkeys(missing, PLANNED))
            seconds = sum(map(seconds_of, missing.values()))
            extent = extent_of(collection, self._extents)
            self._cost.bytes += stored_bytes(collection, extent, len(missing), seconds)
            self._decode(collection, seconds * collection.parts.get("passes", 1))
            self._plan_sources(collection, [*missing.values()])

    def _plan_sources(self, computation: Computation, groups: Sequence[Group]) -> None:
        """What tasks would make on the way."""
        for source in kept_sources(computation):
            units = singly([*chain.from_iterable(groups)]) if source.per_utterance else groups
            self._plan(source, self._missing(source.key, {source.key_for(u): u for u in units}))

    def _decode(self, computation: Computation, seconds: float) -> None:
        if decodes(computation):
            self._cost.frames += seconds * extent_of(computation, self._extents).frame_rate


def glance(
    paths: Sequence[str], shelves: Shelves, pool: Pool, progress: Progress
) -> dict[str, Recording]:
    """A survey that stores nothing, and reads only a sample if there are many new files."""
    files, known = survey.stamped(paths), shelves[survey.SHELF]
    found = {f.path: survey.recording_from(*known[f.stamp].note) for f in files if f.stamp in known}
    new = [file for file in files if file.path not in found]
    progress.computed, progress.reused = len(new), len(found)
    progress.tasks = len(survey.blocks_of(new))
    step = int(max(len(new) / FILES_READ, sum(file.size for file in new) / BYTES_READ)) + 1
    found |= {file.path: survey.describe(file.path) for file in new[::step]}
    if unread := [file for file in new if file.path not in found]:
        progress.remarks.append(
            f"the lengths of {len(unread):,} new files are guessed from their sizes, and none of "
            "them is taken for a copy of a known one"
        )
        rates = _seconds_a_byte([file for file in files if file.path in found], found)
        for file in unread:
            seconds = file.size * rates.get(file.path.rpartition(".")[2], rates[""])
            found[file.path] = Recording(file.stamp, None, seconds)
    return found


def _seconds_a_byte(files: Sequence[File], found: Mapping[str, Recording]) -> dict[str, float]:
    """By the files' suffix, and under "" for all."""
    totals = {"": np.zeros(2)}
    for file in files[:: len(files) // FILES_READ + 1]:
        for kind in {"", PurePath(file.path).suffix[1:]}:
            totals[kind] = totals.get(kind, 0) + np.array([found[file.path].seconds, file.size])
    return {kind: float(seconds / max(size, 1)) for kind, (seconds, size) in totals.items()}
