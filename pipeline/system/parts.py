"""A scorer as named data: a tree of parts with stable tags, whose arrays lie in tables.

Each part is saved as `{"tag": ..., "fields": {...}}`, under a name such as "frames-1". A field is a
plain JSON value, or else an object whose one key says what it is: `{"part": "frames-1"}`,
`{"trained": TABLE}`, `{"tuple": [...]}` and so on. `SavedParts` writes that form, and
`loading.loaded_parts` reads it.
"""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...cluster.errors import InputError
from ...cluster.keys import PLUGIN_PREFIX, Keyed, fields_of, tag_of
from ...stages.catalogue import PART_MODULES
from ...stages.items import Stored
from .loading import CONTAINERS


class SavedParts:
    """Takes computations apart, and collects their descriptions, arrays and files.

    `paths` are the recipe's files, which are copied even where a plugin holds their path as text.
    """

    def __init__(self, paths: Collection[Path] = ()) -> None:
        self.parts: dict[str, dict[str, Any]] = {}  # by name, each after those that it holds
        self.tables: dict[str, list[dict[str, np.ndarray]]] = {}
        self.files: dict[str, bytes] = {}  # by the path within the system's folder
        self.names: dict[str, str] = {}  # by the computation's key
        self.plugins: dict[str, None] = {}  # the names of their modules
        self._paths, self._counts = {*map(str, paths)}, Counter[str]()

    def add(self, value: Any, place: str = "") -> Any:
        """Gives a value's JSON form. `place` names its field, and any table or file for it."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Path):
            return {"path": self._copy(value, place)}
        if isinstance(value, str) and value in self._paths:
            return {"path as text": self._copy(Path(value), place)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, bool | int | float | str | None):
            return value
        if isinstance(value, np.ndarray):
            self.tables[place] = [{"values": value}]
            return {"array": place}
        if isinstance(value, Stored):
            table = self.names.setdefault(value.key, place)
            self.tables[table] = [dict(value.arrays)]
            return {"trained": table}
        if isinstance(value, Keyed):
            return {"part": self.names.get(value.key) or self._add_part(value)}
        if type(value) is dict:
            return {"dict": self.add([*value.items()], place)}
        if type(value) in CONTAINERS.values():
            items = enumerate(sorted(value) if isinstance(value, set | frozenset) else value)
            return {type(value).__name__: [self.add(item, f"{place}.{n}") for n, item in items]}
        return {"settings": self._described(value, place)}

    def _add_part(self, part: Keyed) -> str:
        tag = tag_of(type(part))
        self._counts[tag] += 1
        name = self.names[part.key] = f"{tag}-{self._counts[tag]}"
        self.parts[name] = self._described(part, name)
        return name

    def _described(self, value: Any, place: str) -> dict[str, Any]:
        kind, about = type(value), {"tag": tag_of(type(value))}
        if kind.__module__.startswith(PLUGIN_PREFIX):
            self.plugins[kind.__module__] = None
            about = {"plugin": kind.__module__, "class": kind.__qualname__}
        elif about["tag"] not in PART_MODULES:
            raise InputError(
                f"a system cannot hold {place}, which is a {kind.__name__}. Give the plugin's "
                "computations plain values, arrays, paths or dataclasses of its own as fields."
            )
        fields = {name: self.add(each, f"{place}.{name}") for name, each in _fields(value).items()}
        return {**about, "fields": fields}

    def _copy(self, path: Path, place: str) -> str:
        """Takes in a file or a folder, and gives its path within the system's folder."""
        copy = Path("files", place + path.suffix)
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            self.files[(copy / file.relative_to(path)).as_posix()] = file.read_bytes()
        return copy.as_posix()


def _fields(value: Any) -> dict[str, Any]:
    """Gives the fields of a dataclass, a named tuple or a stage's settings."""
    if is_dataclass(value):
        return fields_of(value)
    return value._asdict() if hasattr(value, "_asdict") else dict(value)
