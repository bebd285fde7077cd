"""Work in memory, for a trained system: the same computations, run in the calling thread."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...cluster.errors import InputError, UnusableError, without_path
from ..data.dataset import Dataset
from ..data.utterances import Group, Pairs
from ..items import AlreadyReportedError, Cache, Collection, Item, PairScorer, Value
from ..work import Work
from .tiles import scores_of_pairs

Names = tuple[str, ...]  # of a group's utterances
Memory = dict[tuple[str, Names], Any]  # by the collection's key; a value of None means unusable


def names_of(group: Group) -> Names:
    return tuple([each.name for each in group])


class MemoryCache(Cache):
    """Looks for a group's values in the memory of its first utterance, and leaves new ones there.

    An utterance without a path has no audio: only what is in its memory can be had of it.
    """

    def __init__(self, memories: Mapping[str, Memory]) -> None:
        super().__init__()
        self.memories = memories

    def value(self, collection: Collection[Value], item: Item) -> Value:
        first = item.group[0]
        memory, place = self.memories[first.name], (collection.key, names_of(item.group))
        if place not in memory:
            if collection.kept and not first.path:
                raise InputError(
                    "the system lacks some of what this segvox needs of its cohort or speakers. "
                    "Use the version that exported it, or export it and enrol again."
                )
            compute = self.computed_arrays if collection.is_stored else self.computed_or_none
            memory[place] = compute(collection, item)
        if memory[place] is None:
            raise AlreadyReportedError
        return collection.from_arrays(memory[place]) if collection.is_stored else memory[place]

    def blame(self, item: Item, error: UnusableError) -> None:
        """A caller's own audio must all be usable."""
        if (path := item.group[0].path) and not isinstance(error, AlreadyReportedError):
            raise InputError(f"{path}: {without_path(error, path)}") from error


class NotingCache(Cache):
    """Notes the kept values that others are made from, but not what those are made from in turn.

    They are all that need be saved to score a group again without its audio.
    """

    def __init__(self, source: Cache) -> None:
        super().__init__()
        self.source = source
        self.noted: Memory = {}

    def value(self, collection: Collection[Value], item: Item) -> Value:
        if not collection.is_stored:
            return self.computed(collection, item)
        found = Item(self.source, item.group).get(collection)
        stored = None if found is None else collection.to_arrays(found)
        self.noted[collection.key, names_of(item.group)] = stored
        if found is None:
            raise AlreadyReportedError
        return found

    def blame(self, item: Item, error: UnusableError) -> None:
        self.source.blame(item, error)


class MemoryWork(Work):
    """It scores, and trains nothing. `memories` are by the names of the utterances."""

    def __init__(self, data: Dataset, memories: Mapping[str, Memory]) -> None:
        super().__init__(data)
        self.memories = memories

    def values(self, collection: Collection[Value], groups: Sequence[Group]) -> list[Value | None]:
        cache = MemoryCache(self.memories)
        return [Item(cache, g).get(collection) if g[0].path else None for g in groups]

    def scores(self, scorer: PairScorer, pairs: Pairs) -> np.ndarray:
        """Scores on the cohort's tests do not change from call to call, so the last are held."""
        score = partial(scores_of_pairs, scorer, MemoryCache(self.memories), pairs)
        if not (pairs.is_complete and self.data.background_speaker(pairs.tests[0])):
            return score()[0]
        memory, models = self.memories[pairs.models[0][0].name], [*map(names_of, pairs.models)]
        place = scorer.key, tuple(",".join(names_of(test)) for test in pairs.tests)
        if (held := memory.get(place)) is None or held[0] != models:
            held = memory[place] = models, score()[0]
        return held[1].copy()
