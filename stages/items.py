"""The computations that stages describe, and the items on which workers carry them out.

In the examples here and in `products`, `stage` and `work`, `work` is the `Work` that a stage's
`run` is given. Its background is Ann, with utterances of 1 and 2 seconds, and Bob, with one of 4.
Its trials score both of them on one test of 3 seconds. `Seconds` is the example of `Collection`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np

from ..cluster.errors import InputError, UnusableError
from ..cluster.keys import Keyed, found_in, is_ours
from ..cluster.retrying import passing_fault, patiently
from .data.dataset import Selection
from .data.utterances import Group, Pairs, Utterance, group_key, seconds_of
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

    Attributes:
        reads_text: Whether it looks at transcripts itself, which then count in its items' keys.

    Example:
        >>> class Scaled(Computation):
        ...     factor: float
        >>> Scaled(2.0).key == Scaled(2.0).key, Scaled(2.0).key == Scaled(3.0).key
        (True, False)
    """

    reads_text: ClassVar[bool] = False  # whether it looks at transcripts itself

    @cached_property
    def depends_on_text(self) -> bool:
        return self.reads_text or any(part.depends_on_text for part in computations_in(self.parts))

    @cached_property
    def reach(self) -> dict[str, "Collection[Any]"]:
        """The stored collections that it may read, by their keys."""
        stored = (p for p in self.all_parts if isinstance(p, Collection) and p.is_stored)
        # Systems of format 1 number the kept ones in this order.
        return {each.key: each for each in sorted(stored, key=lambda each: not each.kept)}

    @cached_property
    def all_parts(self) -> list["Computation"]:
        """It and all that it is made of, each once, in the order of their fields."""
        found = {self.key: self}
        for part in computations_in(self.parts):
            found |= {each.key: each for each in part.all_parts}
        return [*found.values()]


def computations_in(value: Any) -> Iterator[Computation]:
    return found_in(value, Computation)


class Lifetime(IntEnum):
    """How long a result stays in the store."""

    TASK = 0  # it is not written, since it is made as quickly as it is read
    RUN = 1  # it is written only if several tasks will read it, and removed when the run finishes
    STORE = 2  # it stays for as long as a run refers to it


class Collection(Computation, Generic[Value]):
    """A result for each utterance or each group of utterances, made when it is first asked for.

    Attributes:
        kept: Whether results go into the store, in which case each is a dict of arrays, or a
            `Speech`. Otherwise a result is made again at every reading, which suits what is cheap.
            If it is not set, a plugin's `Features` are stored and other collections are not.
        per_utterance: Whether `compute` is given only single utterances. Otherwise it is given
            all of a model's or a test's at once.

    Example:
        >>> class Seconds(Collection):
        ...     kept = True
        ...     def compute(self, item):
        ...         return {"seconds": np.array(sum(each.seconds for each in item.group))}
        >>> [float(each["seconds"]) for each in work.values(Seconds(), work.data.trials.models)]
        [3.0, 4.0]
    """

    kept: ClassVar[bool | None] = None
    per_utterance: ClassVar[bool] = False

    def compute(self, item: "Item") -> Value:
        """Makes one item's result, or raises UnusableError if the item has none."""
        raise NotImplementedError

    def key_for(self, group: Sequence[Utterance]) -> str:
        return group_key(group, with_text=self.keys_hold_text)

    @cached_property
    def keys_hold_text(self) -> bool:
        return self.depends_on_text

    @property
    def is_stored(self) -> bool:
        return bool(self.kept)

    def lifetime(self, group: Group) -> Lifetime:
        """Says how long a kept result is worth its room, which may depend on the group's length."""
        return Lifetime.STORE

    def to_arrays(self, result: Any) -> Arrays:
        """Gives the form in which a result is stored."""
        if not isinstance(result, Mapping):
            raise InputError(
                f"{type(self).__name__} is kept, and its `compute` returned a "
                f'{type(result).__name__}. Return a dict of arrays, such as {{"values": ...}}.'
            )
        return result

    def from_arrays(self, arrays: Arrays) -> Value:
        """Undoes `to_arrays`."""
        return cast(Value, arrays)


class Together(Collection[None], tag="together"):
    """Filling it fills several collections in one pass, which decodes each recording once."""

    collections: tuple[Collection[Any], ...]


class Sum(Computation):
    """Arrays that add up over blocks of items, such as the Baum-Welch statistics of a pass of EM.

    Each block is one task. `Training` has an example.
    """

    def compute(self, items: Sequence["Item"]) -> Arrays:
        """Makes the sum over one block.

        Args:
            items: An item for each of the block's groups.

        Returns:
            Arrays by name, with the same shapes in every block, or {} if no item gave anything.
        """
        raise NotImplementedError

    def weight(self, group: Group) -> float:
        """A group's share of a block, in seconds of audio."""
        return seconds_of(group)


class Training(Computation):
    """One result that is learnt from the background speech, such as a pass of EM.

    Example:
        >>> class TotalSeconds(Sum, Training):
        ...     def compute(self, items):
        ...         return add_up(item[Seconds()] for item in items)
        ...     def train(self, work):
        ...         return work.total(self, [*work.data.speakers.values()])
        >>> float(work.keep(TotalSeconds()).arrays["seconds"])
        7.0
    """

    lifetime: ClassVar[Lifetime] = Lifetime.STORE  # RUN suits a step inside another training

    def train(self, work: Any) -> Arrays:
        """Learns the result. It runs in the client, and only if the store lacks the result.

        Args:
            work: The `Work` whose `data` holds the background, and whose `total` sums over it.

        Returns:
            The arrays to store, by name.
        """
        raise NotImplementedError


class PairScorer(Computation):
    """Scores the values of one collection, as models, on those of another, as tests.

    A subclass defines `compare_pair`, or `compare` if it can score many pairs at once for less.
    Plugins subclass `products.TiledScorer`, which has an example.

    Attributes:
        models: The collection that gives each model's value.
        tests: The collection that gives each test's value.
    """

    models: Collection[Any]
    tests: Collection[Any]

    def gather(self, values: list[Any]) -> Any:
        """Puts some of a side's values into the form in which `compare` wants them."""
        return values

    def compare(self, models: Any, tests: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Scores a tile of P pairs. No score may depend on the other pairs of its tile.

        Args:
            models: What `gather` made of some models' values, which by default is their list.
            tests: What `gather` made of some tests' values.
            rows: Each pair's index into `models`, (P,).
            columns: Each pair's index into `tests`, (P,).

        Returns:
            The scores, (P,).
        """
        pairs = zip(rows, columns, strict=True)
        return np.array([self.compare_pair(models[row], tests[column]) for row, column in pairs])

    def compare_pair(self, model: Any, test: Any) -> float:
        """Scores one model's value on one test's. A higher score means the same speaker."""
        raise NotImplementedError

    def weight(self, test: Group) -> float:
        """A test's share of a block, in seconds of audio."""
        return seconds_of(test)


ScoreRequest = tuple[PairScorer, Pairs]


class Stored(Keyed):
    """A trained result, which `work.keep` gives. It can be a field of further computations."""

    name: str
    read: Callable[[], Arrays]
    training: Training | None = None  # known to the client alone, which may train it again
    selection: Selection = Selection()  # the rows that it was learnt from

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
    """A group of utterances, often of one. `item[collection]` is its result in that collection.

    Attributes:
        group: The utterances. They say where their audio is, but not who speaks.

    Example:
        >>> class Longest(Collection):
        ...     def compute(self, item):
        ...         return max(float(each["seconds"]) for each in item.values(Seconds()))
        >>> work.values(Longest(), work.data.trials.models)
        [2.0, 4.0]
    """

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
        return self.cache.unless_unusable(self, lambda: self[collection])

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
        """A plugin may change its arrays in place, and other computations may share them."""
        value = self._item[collection]
        return deepcopy(value) if collection.is_stored else value

    def each(self, function: Callable[[Item], Result]) -> Iterator[Result]:
        return Item(self.cache, self.group).each(lambda item: function(_PluginItem(item)))


def joined(items: Sequence[Item]) -> Item:
    """Makes one item of all the items' utterances."""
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

    def turn_to(self, group: Group) -> Item:
        """Gives the next item, of which several results may be wanted."""
        return Item(self, group)

    def audio_of(self, utterance: Utterance) -> Utterance:
        """Gives the utterance to read samples from. Others may share them, so change none."""
        return utterance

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

    def unless_unusable(self, item: Item, make: Callable[[], Value]) -> Value | None:
        """Gives what `make` does, or notes why the item has no result and gives None."""
        try:
            return make()
        except UnusableError as error:
            self.blame(item, error)
            return None

    def computed_or_none(self, collection: Collection[Value], item: Item) -> Value | None:
        return self.unless_unusable(item, lambda: self.computed(collection, item))

    def computed_arrays(self, collection: Collection[Any], item: Item) -> Arrays | None:
        """Makes a result in its stored form, or notes why there is none."""
        if (result := self.computed_or_none(collection, item)) is None:
            return None
        return self.unless_unusable(item, lambda: collection.to_arrays(result))


def add_up(terms: Iterable[Arrays]) -> Arrays:
    """Adds dicts of arrays name by name, in the order given."""
    total: dict[str, np.ndarray] = {}
    for term in terms:
        for name, values in term.items():
            total[name] = total[name] + values if name in total else values
    return total
