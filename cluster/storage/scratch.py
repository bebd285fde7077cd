"""A run's store that is only read: what an export has to compute goes to a temporary one."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from .packs import Entry
from .store import Listing, Store


class StoreWithScratch(Store):
    """Reads a store and writes to a temporary one. It serves only the tasks of this process."""

    @cached_property
    def scratch(self) -> Store:
        folder = tempfile.mkdtemp(prefix="segvox-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Store(folder, self.dimensions)

    @cached_property
    def scratch_packs(self) -> set[str]:
        return set()

    def write(self, result_group: str, entries: Mapping[str, Entry]) -> Listing:
        listing = self.scratch.write(result_group, entries)
        self.scratch_packs.update(entry.pack for entry in listing.values())
        return listing

    def remove(self, group_or_pack: str) -> None:
        self.scratch.remove(group_or_pack)

    def record(self, pack: str) -> dict[str, Any]:
        return (self.scratch if pack in self.scratch_packs else super()).record(pack)

    def open(self, pack: str, name: str) -> Any:
        return (self.scratch if pack in self.scratch_packs else super()).open(pack, name)
