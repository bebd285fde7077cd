"""The stages' own code, run in the calling thread on values that are held in memory."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...cluster.errors import InputError, UnusableError
from ...cluster.packs import Arrays
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs
from ...stages.items import (
    Collection,
    Computation,
    Desk,
    Item,
    NotedError,
    Stored,
    Training,
    computed,
)
from ...stages.progress import Progress
from ...stages.tasks import Comparison, Tile, score_tile
from ...stages.work import Work

Value = TypeVar("Value")
Names = tuple[str, ...]  # of a group's utterances
Memory = dict[tuple[str, Names], Any]  # by the collection's key; a value of None means unusable


def names_of(group: Group) -> Names:
    return tuple([each.name for each in group])


class Held(NamedTuple):
    """Speech, with all that has been made of it. That lasts as long as this does."""

    group: Group
    memory: Memory


class MemoryDesk(Desk):
    """Looks for a group's values in the memory of its first utterance, and leaves new ones there.

    An utterance without a path has no audio: only what is in its memory can be had of it.
    """

    def __init__(self, memories: Mapping[str, Memory]) -> None:
        self.memories, self.fresh, self.problems = memories, {}, []

    def value(self, collection: Collection[Value], item: Item) -> Value:
        first = item.group[0]
        memory, place = self.memories[first.name], (collection.key, names_of(item.group))
        if place not in memory:
            if collection.kept and not first.path:
                raise InputError(
                    "the system lacks some of what this segvox needs of its cohort or speakers. "
                    "Use the version that exported it, or export it and enrol again."
                )
            memory[place] = self._made(collection, item)
        if memory[place] is None:
            raise NotedError
        return memory[place]

    def _made(self, collection: Collection[Value], item: Item) -> Value | None:
        try:
            return computed(collection, item)
        except UnusableError as error:
            self.blame(item, error)
            return None

    def blame(self, item: Item, error: UnusableError) -> None:
        if item.group[0].path and not isinstance(error, NotedError):
            path = item.group[0].path
            raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


class NotingDesk(Desk):
    """Notes the kept values that others are made from, but not what those are made from in turn.

    They are all that need be saved to score a group again without its audio.
    """

    def __init__(self, source: Desk) -> None:
        self.source, self.fresh, self.problems = source, {}, []
        self.noted: Memory = {}

    def value(self, collection: Collection[Value], item: Item) -> Value:
        if not collection.kept:
            return computed(collection, item)
        found = Item(self.source, item.group).get(collection)
        self.noted[collection.key, names_of(item.group)] = found
        if found is None:
            raise NotedError
        return found

    def blame(self, item: Item, error: UnusableError) -> None:
        self.source.blame(item, error)


class MemoryWork(Work):
    """With no store and no pool. `trained` is what the stage's calls of `keep` get, in turn."""

    def __init__(
        self, data: Dataset, memories: Mapping[str, Memory], trained: Sequence[Stored] = ()
    ) -> None:
        self.data, self.memories, self.progress = data, memories, Progress("")
        self.trained, self.n_kept = trained, 0

    def fill(self, collection: Collection[Any], groups: Sequence[Group]) -> None:
        """Values are made when they are read."""

    def values(self, collection: Collection[Value], groups: Sequence[Group]) -> list[Value | None]:
        desk = MemoryDesk(self.memories)
        return [Item(desk, g).get(collection) if g[0].path else None for g in groups]

    def keep(self, training: Training) -> Stored:
        self.n_kept += 1
        return self.trained[self.n_kept - 1] if self.n_kept <= len(self.trained) else loaded(-1)

    def scores(self, comparison: Comparison, pairs: Pairs) -> np.ndarray:
        """Scores on the cohort's tests do not change from call to call, so the last are held."""
        if not (pairs.is_complete and self.data.background_speaker(pairs.tests[0])):
            return self._scores(comparison, pairs)
        memory, models = self.memories[pairs.models[0][0].name], [*map(names_of, pairs.models)]
        place = comparison.key, tuple(",".join(names_of(test)) for test in pairs.tests)
        if (held := memory.get(place)) is None or held[0] != models:
            held = memory[place] = models, self._scores(comparison, pairs)
        return held[1].copy()

    def _scores(self, comparison: Comparison, pairs: Pairs) -> np.ndarray:
        desk, order = MemoryDesk(self.memories), np.argsort(pairs.columns, kind="stable")
        keys = [*map(str, range(len(pairs.tests)))]
        tile = Tile(keys, pairs.tests, pairs.models, pairs.rows[order], pairs.counts)
        score_tile(comparison, desk, tile)
        scores = np.empty(len(pairs))
        filed = desk.fresh[comparison.key].values()
        scores[order] = np.concatenate([entry.arrays["scores"] for entry in filed])
        return scores


def loaded(number: int, arrays: Arrays | None = None) -> Stored:
    """A trained result. One without arrays was only a step on the way to others."""
    stored = Stored(f"trained-{number}", None, arrays is not None)  # pyright: ignore[reportArgumentType]
    if arrays is not None:
        vars(stored)["arrays"] = arrays
    return stored


def outline(scorer: Computation) -> list[int]:
    """What a release must agree on to give the same scores: the kept collections' number, and
    how often the code of any part but a training has been revised.
    """
    kinds = {type(part) for part in scorer.all_parts if not isinstance(part, Training)}
    return [len(scorer.reach), sum(kind.version - 1 for kind in kinds)]
