"""Keys: a result is filed under a hash of all that went into it, so none can be stale."""

import hashlib
import json
import re
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, ClassVar, dataclass_transform

import numpy as np

PLUGIN_PREFIX = "segvox_plugin_"  # followed by a hash of the plugin's source


def key_of(*parts: Any) -> str:
    """A hash of plain values, arrays, dataclasses and things that have a `key`."""
    return digest(json.dumps(parts, default=_described, sort_keys=True).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def code_name(code: Any) -> str:
    """What a class or function counts as: ours by name and version, a plugin's by source too."""
    source = code.__module__ if code.__module__.startswith(PLUGIN_PREFIX) else ""
    return f"{source}:{code.__qualname__}:{getattr(code, 'version', 1)}"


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
    if is_dataclass(value):
        return [code_name(type(value)), _fields(value)]
    raise TypeError(f"a {type(value).__name__} cannot be part of a key: use plain values or Keyed")


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


@dataclass_transform(frozen_default=True, eq_default=False)
class Keyed:
    """A frozen dataclass, with no decorator needed, whose fields say all about what it computes."""

    version: ClassVar[int] = 1  # raise it when the same fields start to give other results

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True, eq=False)(cls)

    @cached_property
    def key(self) -> str:
        return f"{snake_case(type(self).__name__)}-{key_of(code_name(type(self)), self.parts)}"

    @property
    def parts(self) -> dict[str, Any]:
        return _fields(self)

    def __getstate__(self) -> dict[str, Any]:
        # Cached properties hold whole models, which workers read from the store for themselves.
        return {**self.parts, "key": self.key}
