"""Inside a task: asking an utterance or a group for its results, which are read or computed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from ..cluster.errors import UnusableError
from ..cluster.keys import Keyed, found_in, is_ours
from ..cluster.packs import Address, Arrays, Entry
from ..cluster.reader import Reader
from ..cluster.retrying import passing_fault, patiently
from ..cluster.store import Listing, Store
from .data.utterances import Group, Utterance, group_key
from .formats.files import current_reading, unreadable

if TYPE_CHECKING:
    from .work import Work

Value = TypeVar("Value", covariant=True)
Result = TypeVar("Result")

Problem = tuple[str, str]  # an utterance's fingerprint, and why it could not be used


def as_note(problems: Iterable[Problem]) -> list[Problem] | None:
    return sorted({(fingerprint, why) for fingerprint, why in problems}) or None


class Computation(Keyed):
    """Something that stages hand on or send to workers. Its fields are all that it may read."""

    reads_text: ClassVar[bool] = False  # whether it looks at transcripts itself

    @cached_property
    def depends_on_text(self) -> bool:
        return self.reads_text or any(part.depends_on_text for part in computations_in(self.parts))

    @cached_property
    def reach(self) -> dict[str, "Collection[Any]"]:
        """The kept collections that it may read, by their keys."""
        reached = {self.key: self} if isinstance(self, Collection) and self.kept else {}
        for part in computations_in(self.parts):
            reached |= part.reach
        return reached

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
    """A result for each utterance or each group, made when it is first asked for."""

    kept: ClassVar[bool] = False  # if so, a value is a dict of arrays, and goes into the store
    per_utterance: ClassVar[bool] = False

    def compute(self, item: "Item") -> Value:
        """Raises UnusableError if this item has no result."""
        raise NotImplementedError

    def key_for(self, group: Sequence[Utterance]) -> str:
        return group_key(group, with_text=self.depends_on_text)


class Sum(Computation):
    """Arrays that add up over blocks of items."""

    def compute(self, items: Sequence["Item"]) -> Arrays:
        """The sum over one block, which is empty if no item gave anything."""
        raise NotImplementedError

    def weight(self, group: Group) -> float:
        """A group's share of a block, in seconds of audio."""
        return sum(utterance.seconds for utterance in group)


class Training(Computation):
    """One result that is learnt from the background speech, such as a pass of EM."""

    def train(self, work: "Work") -> Arrays:
        raise NotImplementedError

    def expected_states(self, guess: int, work: "Work") -> int:
        """For a dry run, which takes `guess` from a field `n_states`, or else from the input."""
        return guess


class NotTrainedError(Exception):
    """A dry run has come to what it cannot know without doing the work."""


class Stored(Keyed):
    """A trained result. Its key is known before it exists, and it travels to workers by address."""

    name: str
    store: Store
    address: Address | None  # None in a dry run, if it would have to be computed
    training: Training | None = None  # known to the client alone, which may train it again

    @cached_property
    def key(self) -> str:
        return self.name

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "training": None}

    @cached_property
    def arrays(self) -> Arrays:
        if not self.address:
            raise NotTrainedError(self.name)
        with self.store.reader() as reader:
            return reader.read(self.address)


class Item:
    """A group of utterances, often of one. `item[collection]` is its result there."""

    def __init__(self, desk: "Desk", group: Group) -> None:
        self.desk, self.group = desk, group

    @property
    def utterance(self) -> Utterance:
        (utterance,) = self.group
        return utterance

    def __getitem__(self, collection: Collection[Value]) -> Value:
        return self.desk.value(collection, self)

    def each(self, function: Callable[["Item"], Result]) -> Iterator[Result]:
        """Applies a function to each utterance. Those that it cannot use are noted and left out."""
        n_used = 0
        for utterance in self.group:
            item = Item(self.desk, (utterance,))
            try:
                result = function(item)
            except UnusableError as error:
                self.desk.blame(item, error)
            else:
                n_used += 1
                yield result
        if not n_used:
            raise NotedError

    def values(self, collection: Collection[Value]) -> Iterator[Value]:
        """The result of each usable utterance."""
        return self.each(lambda item: item[collection])

    def get(self, collection: Collection[Value]) -> Value | None:
        """The result, or None, with the reason noted, if there is none."""
        try:
            return self[collection]
        except UnusableError as error:
            self.desk.blame(self, error)
            return None


class PluginItem(Item):
    """A plugin may read a file by any means, so one whose path it has seen counts as read."""

    def __init__(self, item: Item) -> None:
        self.desk, self._item = item.desk, item

    @property
    def group(self) -> Group:  # pyright: ignore[reportIncompatibleVariableOverride]
        for utterance in self._item.group:
            current_reading().expect(utterance.path)
        return self._item.group

    def __getitem__(self, collection: Collection[Value]) -> Value:
        return self._item[collection]


def item_for(computation: Computation, item: Item) -> Item:
    return item if is_ours(computation) else PluginItem(item)


def computed(collection: Collection[Value], item: Item) -> Value:
    """`collection.compute(item)`, in which a fault of storage is tried again and is no verdict."""
    try:
        return patiently(collection.compute, item_for(collection, item))
    except (UnusableError, OSError) as error:
        if fault := passing_fault(error):
            raise unreadable(getattr(fault, "filename", "") or item.group[0].path, fault) from error
        raise


def joined(items: Sequence[Item]) -> Item:
    """All the items' utterances as one group."""
    return Item(items[0].desk, tuple(utterance for item in items for utterance in item.group))


class NotedError(UnusableError):
    """An item has no result, for reasons that are already among the desk's problems."""


class Desk:
    """One task's view of the store: what was there when it was sent, and what it has added."""

    def __init__(self, reader: Reader, addresses: Mapping[str, Listing]) -> None:
        self.reader, self._addresses = reader, addresses
        self.fresh: dict[str, dict[str, Entry]] = {}
        self.problems: list[Problem] = []

    def value(self, collection: Collection[Value], item: Item) -> Value:
        if not collection.kept:
            return computed(collection, item)
        key = collection.key_for(item.group)
        if address := self._addresses.get(collection.key, {}).get(key):
            entry = Entry(self.reader.read(address), address.note)
        elif not (entry := self.fresh.get(collection.key, {}).get(key)):
            entry = self.put(collection.key, key, lambda: self._compute(collection, item))
        self.problems += entry.note or ()
        if not entry.arrays:
            raise NotedError
        return cast(Value, entry.arrays)

    def _compute(self, collection: Collection[Any], item: Item) -> Arrays:
        try:
            return computed(collection, item)
        except UnusableError as error:
            self.blame(item, error)
            return {}

    def put(self, shelf: str, key: str, compute: Callable[[], Arrays]) -> Entry:
        n_earlier = len(self.problems)
        arrays = compute()
        return self.file(shelf, key, arrays, self.problems[n_earlier:])

    def file(self, shelf: str, key: str, arrays: Arrays, problems: Iterable[Problem]) -> Entry:
        """Files a result with the problems met on the way, so that a later run knows them too."""
        entry = self.fresh.setdefault(shelf, {})[key] = Entry(arrays, as_note(problems))
        return entry

    def blame(self, item: Item, error: UnusableError) -> None:
        if not isinstance(error, NotedError):
            self.problems += [(utterance.fingerprint, str(error)) for utterance in item.group]
