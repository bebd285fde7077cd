"""The computations that stages describe, and the items on which workers carry them out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from ..cluster.errors import UnusableError
from ..cluster.keys import Keyed, found_in, is_ours
from ..cluster.retrying import passing_fault, patiently
from .data.utterances import Group, Utterance, group_key, seconds_of
from .formats.files import current_read_scope, unreadable

Value = TypeVar("Value", covariant=True)
Result = TypeVar("Result")

Arrays = Mapping[str, np.ndarray]
Problem = tuple[str, str]  # an utterance's fingerprint, and why it could not be used


class Computation(Keyed):
    """Something that stages hand on or send to workers. Its fields are all that it may read.

    A subclass is a frozen dataclass, with no decorator needed. Its fields may be plain values,
    arrays, dataclasses, paths, trained results and other computations, and they all count in the
    key under which its results are stored.
    """

    reads_text: ClassVar[bool] = False  # whether it looks at transcripts itself

    @cached_property
    def depends_on_text(self) -> bool:
        return self.reads_text or any(part.depends_on_text for part in computations_in(self.parts))

    @cached_property
    def reach(self) -> dict[str, "Collection[Any]"]:
        """The kept collections that it may read, by their keys."""
        collections = (part for part in self.all_parts if isinstance(part, Collection))
        return {each.key: each for each in collections if each.kept}

    @cached_property
    def all_parts(self) -> list["Computation"]:
        """It and all that it is made of, each once, in the order of their fields."""
        found = {self.key: self}
        for part in computations_in(self.parts):
            found |= {each.key: each for each in part.all_parts}
        return [*found.values()]


def computations_in(value: Any) -> Iterator[Computation]:
    return found_in(value, Computation)


class Collection(Computation, Generic[Value]):
    """A result for each utterance or each group of utterances, made when it is first asked for.

    If `kept` is true, each result is a dict of arrays and goes into the store. Otherwise it is made
    again at every reading, which suits what is cheap. If `per_utterance` is true, `compute` is only
    given single utterances; otherwise it is given all of a model's or a test's at once.
    """

    kept: ClassVar[bool] = False
    per_utterance: ClassVar[bool] = False

    def compute(self, item: "Item") -> Value:
        """Makes one item's result, or raises UnusableError if the item has none."""
        raise NotImplementedError

    def key_for(self, group: Sequence[Utterance]) -> str:
        return group_key(group, with_text=self.depends_on_text)


class Sum(Computation):
    """Arrays that add up over blocks of items, such as the statistics of a pass of EM."""

    def compute(self, items: Sequence["Item"]) -> Arrays:
        """Makes the sum over one block, which is empty if no item gave anything."""
        raise NotImplementedError

    def weight(self, group: Group) -> float:
        """A group's share of a block, in seconds of audio."""
        return seconds_of(group)


class Training(Computation):
    """One result that is learnt from the background speech, such as a pass of EM."""

    def train(self, work: Any) -> Arrays:
        """Learns it, in the client, with a `Work` whose `total` gives sums over `work.data`."""
        raise NotImplementedError


class PairScorer(Computation):
    """Scores the values of one collection, as models, on those of another, as tests."""

    models: Collection[Any]
    tests: Collection[Any]

    def gather(self, values: list[Any]) -> Any:
        """Puts some of a side's values into the form in which `compare` wants them."""
        return values

    def compare(self, models: Any, tests: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Scores `models[rows[i]]` on `tests[columns[i]]`. No score may depend on the others."""
        raise NotImplementedError

    def weight(self, test: Group) -> float:
        """A test's share of a block, in seconds of audio."""
        return seconds_of(test)


class Stored(Keyed):
    """A trained result, which `work.keep` gives. It can be a field of further computations."""

    name: str
    read: Callable[[], Arrays]
    training: Training | None = None  # known to the client alone, which may train it again

    @cached_property
    def key(self) -> str:
        return self.name

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "training": None}

    @cached_property
    def arrays(self) -> Arrays:
        """What `Training.train` returned."""
        return self.read()


class Item:
    """A group of utterances, often of one. `item[collection]` is its result there."""

    def __init__(self, cache: "Cache", group: Group) -> None:
        self.cache, self.group = cache, group

    @property
    def utterance(self) -> Utterance:
        """Its one utterance, whose `chunks(rate)` gives the samples."""
        (utterance,) = self.group
        return utterance

    def __getitem__(self, collection: Collection[Value]) -> Value:
        return self.cache.value(collection, self)

    def each(self, function: Callable[["Item"], Result]) -> Iterator[Result]:
        """Applies a function to each utterance. Those that it cannot use are noted and left out."""
        n_used = 0
        for utterance in self.group:
            item = Item(self.cache, (utterance,))
            try:
                result = function(item)
            except UnusableError as error:
                self.cache.blame(item, error)
            else:
                n_used += 1
                yield result
        if not n_used:
            raise AlreadyReportedError

    def values(self, collection: Collection[Value]) -> Iterator[Value]:
        """Gives the result of each usable utterance."""
        return self.each(lambda item: item[collection])

    def get(self, collection: Collection[Value]) -> Value | None:
        """Gives the result, or notes why there is none and gives None."""
        try:
            return self[collection]
        except UnusableError as error:
            self.cache.blame(self, error)
            return None

    def given_to(self, computation: Computation) -> "Item":
        return self if is_ours(computation) else _PluginItem(self)


class _PluginItem(Item):
    """A plugin may read a file by any means, so one whose path it has seen counts as read."""

    def __init__(self, item: Item) -> None:
        self.cache, self._item = item.cache, item

    @property
    def group(self) -> Group:  # pyright: ignore[reportIncompatibleVariableOverride]
        for utterance in self._item.group:
            current_read_scope().expect(utterance.path)
        return self._item.group

    def __getitem__(self, collection: Collection[Value]) -> Value:
        return self._item[collection]


def joined(items: Sequence[Item]) -> Item:
    """All the items' utterances as one group."""
    return Item(items[0].cache, tuple(utterance for item in items for utterance in item.group))


class AlreadyReportedError(UnusableError):
    """An item has no result, for reasons that are already among the cache's problems."""


@contextmanager
def unusable_if(kind: type[Exception], message: str = "{}") -> Iterator[None]:
    """Turns a kernel's error into the item's own. The error's text takes the place of any `{}`."""
    try:
        yield
    except kind as error:
        raise UnusableError(message.format(error)) from None


class Cache:
    """Where items find their results. The engine has one for the store, and one for memory."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def value(self, collection: Collection[Value], item: Item) -> Value:
        raise NotImplementedError

    def blame(self, item: Item, error: UnusableError) -> None:
        if not isinstance(error, AlreadyReportedError):
            self.problems += [(utterance.fingerprint, str(error)) for utterance in item.group]

    def computed(self, collection: Collection[Value], item: Item) -> Value:
        """Makes a result. A fault of storage is tried again, and is never the item's own."""
        try:
            return patiently(collection.compute, item.given_to(collection))
        except (UnusableError, OSError) as error:
            if fault := passing_fault(error):
                path = getattr(fault, "filename", "") or item.group[0].path
                raise unreadable(path, fault) from error
            raise

    def computed_or_none(self, collection: Collection[Value], item: Item) -> Value | None:
        try:
            return self.computed(collection, item)
        except UnusableError as error:
            self.blame(item, error)
            return None


def add_up(terms: Iterable[Arrays]) -> Arrays:
    total: dict[str, np.ndarray] = {}
    for term in terms:
        for name, values in term.items():
            total[name] = total[name] + values if name in total else values
    return total
