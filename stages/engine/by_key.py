"""Groups under the keys of their results, which collections that key them alike can share."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from ..data.utterances import Group, group_keys, seconds_of, taken_apart
from ..items import Collection


class ByKey(dict[str, Group]):
    """It is never changed once it is made, so what is worked out of it holds."""

    def __init__(self, groups: Mapping[str, Group] | Iterable[Any], with_text: bool) -> None:
        super().__init__(groups)
        self.with_text = with_text

    @cached_property
    def seconds(self) -> np.ndarray:
        return np.fromiter(map(seconds_of, self.values()), float, len(self))

    @cached_property
    def are_single(self) -> bool:
        return {*map(len, self.values())} <= {1}

    def without(self, others: Mapping[str, object]) -> "ByKey":
        if others.keys().isdisjoint(self.keys()):
            return self
        lacking = filterfalse(others.__contains__, self)
        return ByKey(((key, self[key]) for key in lacking), self.with_text)


Groups = Sequence[Group] | ByKey


def keyed(collection: Collection[Any], groups: Groups) -> ByKey:
    """Gives what the collection has a result for: the groups, or else their utterances."""
    with_text = collection.keys_hold_text
    if isinstance(groups, ByKey):
        if groups.with_text == with_text and (not collection.per_utterance or groups.are_single):
            return groups
        groups = [*groups.values()]
    if collection.per_utterance:
        groups = taken_apart(groups)
    return ByKey(zip(group_keys(groups, with_text=with_text), groups, strict=True), with_text)


def merged(several: Sequence[ByKey]) -> ByKey:
    """Joins them, to be looked up or dealt. Their keys may be of both kinds."""
    if len(filled := [each for each in several if each]) == 1:
        return filled[0]
    joined = ByKey({}, any(each.with_text for each in several))
    for each in filled:
        joined.update(each)
    return joined
