"""Keys: a result is filed under a hash of all that went into it, so none can be stale."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from .errors import InputError
from .retrying import patiently
from .source import edits_of

Kind = TypeVar("Kind")

PLUGIN_PREFIX = "segvox_plugin_"  # followed by a hash of the plugin's source

_named_files: set[Path] = set()


def key_of(*parts: Any) -> str:
    """Hashes plain values, arrays, dataclasses, paths' contents and things that have a `key`."""
    return digest(json.dumps(parts, default=_described, sort_keys=True).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def tag_of(kind: type) -> str:
    """Returns a class's name in keys and saved systems. A `tag` keeps that through a rename."""
    return vars(kind).get("stable_tag") or snake_case(kind.__name__)


def code_name(kind: type) -> str:
    """Returns what stands for a class in a key.

    Ours count by their tag, version and any edits, and a plugin's by its source too.
    """
    module, version = kind.__module__, getattr(kind, "version", 1)
    if not module.startswith("segvox."):
        return f"{module if module.startswith(PLUGIN_PREFIX) else ''}:{kind.__qualname__}:{version}"
    tag = tag_of(kind)
    return f"{edits_of(module, tag)}:{tag.title().replace('_', '')}:{version}"


def added(default: Any) -> Any:
    """Declares a field that came after a release. At its default, it leaves keys as they were."""
    return field(default=default, metadata={"added": True})


def found_in(value: Any, kind: type[Kind]) -> Iterator[Kind]:
    """Yields the instances of a class in a value, looking into mappings, tuples and lists."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from found_in(part, kind)


def is_ours(value: Any) -> bool:
    """Tells whether a value's class is part of segvox, and not of a plugin or a user's program."""
    return type(value).__module__.startswith("segvox.")


def count_by_content(path: Path) -> None:
    """Makes a file or folder count by its content even where a plugin holds its path as text."""
    _named_files.add(path)


def _with_paths(value: Any) -> Any:
    if isinstance(value, str) and not _named_files.isdisjoint([path := Path(value), *path.parents]):
        return [value, path] if path.exists() else value
    if isinstance(value, list | tuple):
        return [*map(_with_paths, value)]
    if isinstance(value, dict):
        return {name: _with_paths(each) for name, each in value.items()}
    return value


def _content(path: Path) -> Any:
    """Returns a file's hash, or those of all the files in a folder."""
    if path.is_dir():
        files = (each for each in path.rglob("*") if each.is_file())
        return {each.relative_to(path).as_posix(): _content(each) for each in files}
    status = path.stat()
    return _file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(4096)
def _file_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).strip("_").lower()


def _described(value: Any) -> Any:
    if hasattr(value, "key"):
        return value.key
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, digest(value.tobytes())]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Path):
        try:
            return patiently(_content, value)
        except OSError as error:
            raise InputError(f"{value}: cannot be read: {error.strerror}") from error
    if is_dataclass(value):
        return [code_name(type(value)), _counted(value)]
    raise TypeError(f"a {type(value).__name__} cannot be part of a key: use plain values or Keyed")


def _counted(owner: Any) -> Any:
    parts = fields_of(owner)
    for each in fields(owner):
        if "added" in each.metadata and parts[each.name] == each.default:
            del parts[each.name]
    return _with_paths(parts) if _named_files and not is_ours(owner) else parts


def fields_of(value: Any) -> dict[str, Any]:
    return {each.name: getattr(value, each.name) for each in fields(value)}


@dataclass_transform(frozen_default=True, eq_default=False)
class Keyed:
    """A frozen dataclass, with no decorator needed, whose fields say all about what it computes."""

    version: ClassVar[int] = 1  # raise it when the same fields start to give other results

    def __init_subclass__(cls, tag: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.stable_tag = tag
        dataclass(frozen=True, eq=False)(cls)

    @cached_property
    def key(self) -> str:
        _ = self.keys_of_files  # hashed now, so that they are as the key has them
        return f"{tag_of(type(self))}-{key_of(code_name(type(self)), _counted(self))}"

    @cached_property
    def keys_of_files(self) -> dict[Path, str]:
        """The keys of the files and folders among a plugin's fields."""
        paths = () if is_ours(self) else found_in(_counted(self), Path)
        return {path: key_of(path) for path in paths}

    @property
    def parts(self) -> dict[str, Any]:
        return fields_of(self)

    def __getstate__(self) -> dict[str, Any]:
        # Cached properties hold whole models, which workers read from the store for themselves.
        return {**self.parts, "key": self.key}
