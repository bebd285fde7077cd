"""A trained system's parts as computations of a run, with their arrays and cohort in its store."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...cluster.keys import key_of
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs, Utterance
from ...stages.engine.memory_work import Names, names_of
from ...stages.engine.tiles import bytes_in
from ...stages.items import (
    AlreadyReportedError,
    Arrays,
    Collection,
    Computation,
    Item,
    Stored,
    Training,
)
from ...stages.products import Scorer
from ...stages.work import Work
from .scoring import Scoring

BATCH_BYTES = 2 << 20  # of a cohort's values, which travel with each task that files some


class SavedArrays(Training, tag="saved_arrays"):
    arrays: Arrays

    def train(self, work: Work) -> Arrays:
        return self.arrays


class SavedValues(Collection[Arrays], tag="saved_values"):
    """Filling it files a cohort's saved values under the key of the collection that gave them."""

    kept = True

    collection_key: str
    with_text: bool
    values: Mapping[Names, Arrays | None]

    @cached_property
    def key(self) -> str:
        return self.collection_key

    @cached_property
    def depends_on_text(self) -> bool:
        return self.with_text

    def compute(self, item: Item) -> Arrays:
        if (value := self.values[names_of(item.group)]) is None:
            raise AlreadyReportedError
        return value


@dataclass(frozen=True)
class SavedCohort:
    key: str
    data: Dataset  # whose background is the cohort, without audio
    values: list[tuple[SavedValues, list[Group]]]


class WithSavedCohort(Scorer, tag="with_saved_cohort"):
    """A system's scorer, for which the background is the system's cohort and not the corpus's."""

    scorer: Scorer
    cohort: SavedCohort

    @property
    def calibrated(self) -> bool:
        return self.scorer.calibrated

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        for values, groups in self.cohort.values:
            work.fill(values, groups)
        own, theirs = self.cohort.data, work.data.columns
        columns = {
            name: ChainMap[str, str](dict(cells), theirs.get(name, {}))  # pyright: ignore[reportArgumentType]
            for name, cells in own.columns.items()
        }
        data = replace(own, trials=work.data.trials, columns=columns)
        return self.scorer.score(work.on(data), pairs)


class PartsInStore:
    """Copies loaded parts, with each trained result in the store under a key of its content."""

    def __init__(self, work: Work) -> None:
        self._work = work.on(Dataset({}, Pairs.every([], [])))  # no background counts in the keys
        self._copies: dict[str, Any] = {}

    def copy(self, value: Any) -> Any:
        if isinstance(value, Computation | Stored):
            if value.key not in self._copies:
                self._copies[value.key] = self._copy_part(value)
            return self._copies[value.key]
        if type(value) is dict:
            return {name: self.copy(each) for name, each in value.items()}
        return type(value)(map(self.copy, value)) if type(value) in (tuple, list) else value

    def _copy_part(self, part: Computation | Stored) -> Any:
        if isinstance(part, Stored):
            # Without its training, so that calibration does not try to train it again.
            return replace(self._work.keep(SavedArrays(dict(part.arrays))), training=None)
        return replace(part, **self.copy(part.parts))

    def cohort(self, scoring: Scoring, system: str) -> SavedCohort:
        """Gives the cohort under names that hold `system`, the hash of the system's content."""

        def renamed(names: Names) -> Group:
            return tuple(Utterance(key := key_of(system, name), key, "") for name in names)

        by_collection: dict[str, dict[Group, Any]] = defaultdict(dict)
        for (key, names), value in scoring.cohort.items():
            by_collection[key][renamed(names)] = value
        values = [
            batch
            for key, rows in by_collection.items()
            for batch in _in_batches(self.copy(scoring.scorer.reach[key]), rows)
        ]
        speakers = {name: renamed(names_of(own)) for name, own in scoring.data.speakers.items()}
        columns = {
            column: {key_of(system, name): cell for name, cell in cells.items()}
            for column, cells in scoring.data.columns.items()
        }
        return SavedCohort(
            system, replace(scoring.data, speakers=speakers, columns=columns), values
        )


def _in_batches(
    collection: Collection[Any], rows: Mapping[Group, Arrays | None]
) -> Iterator[tuple[SavedValues, list[Group]]]:
    groups, size = [*rows], max(bytes_in(value or {}) for value in rows.values())
    step = BATCH_BYTES // (size + 1) + 1
    for first in range(0, len(groups), step):
        batch = groups[first : first + step]
        values = {names_of(group): rows[group] for group in batch}
        yield SavedValues(collection.key, collection.depends_on_text, values), batch
