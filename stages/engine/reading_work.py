"""Work on a finished run's store, which it only reads. What is not stored is made in memory."""

import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from ...cluster import plugins
from ...cluster.errors import UnusableError
from ...cluster.storage.store import Store
from ..data.recordings import Recording
from ..data.utterances import Group
from ..formats.files import is_url
from ..items import Collection, Computation, Item, Result
from .cache import TaskCache
from .cluster_work import ClusterWork, NotStoredError
from .originals import CheckedReading
from .store_work import Results
from .tasks import TaskInput


@dataclass(frozen=True)
class BlockReader(Generic[Result]):
    """Gives a function's result for each group of a block, or None for one that is unusable.

    It holds all that it needs, so it may be called in any process that reaches the store.
    """

    store: Store
    function: Callable[[Item], Result]
    given: TaskInput

    def __call__(self) -> list[Result | None]:
        # Audio that is gone is an error only for what has to read it.
        there = {
            path: original
            for path, original in self.given.originals.items()
            if is_url(original.file) or Path(original.file).exists()
        }
        reading = CheckedReading(there, self.given.files)
        with self.store.reader() as reader, reading:
            cache = TaskCache(reader, self.given.addresses)
            results = [self._result(cache.turn_to(group)) for group in self.given.block]
        reading.check()
        return results

    def _result(self, item: Item) -> Result | None:
        try:
            return self.function(item)
        except UnusableError:
            return None

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_plugins, (plugins.loaded(), pickle.dumps(vars(self)))


def _with_plugins(needed: Sequence[plugins.Plugin], fields: bytes) -> BlockReader[Any]:
    for plugin in needed:
        plugins.install(plugin)
    return BlockReader(**pickle.loads(fields))


class ReadingWork(ClusterWork):
    def fill_all(self, results: Iterable[Results]) -> None:
        pass

    def values(self, collection: Collection[Any], groups: Sequence[Group]) -> list[Any]:
        return self.reader(collection, lambda item: item[collection], groups)()

    def recordings(self, paths: Sequence[str]) -> dict[str, Recording]:
        return recorded(self.index.recordings, paths, self.progress.name)

    def reader(
        self, source: Computation, function: Callable[[Item], Result], groups: Sequence[Group]
    ) -> BlockReader[Result]:
        """Prepares to call `function`, which may read all that `source` does, on some groups."""
        return BlockReader(self.index.store, function, self._input(groups, [source], groups))


def recorded(
    recordings: Mapping[str, Recording], paths: Sequence[str], stage: str
) -> dict[str, Recording]:
    if not recordings.keys() >= {*paths}:
        raise NotStoredError(stage)
    return {path: recordings[path] for path in paths}
