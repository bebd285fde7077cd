"""Users' own code, as modules named by their source, which travels with the tasks."""

import sys
import threading
from types import ModuleType

from .keys import PLUGIN_PREFIX, digest

_sources: dict[str, tuple[str, bytes]] = {}
_loading = threading.RLock()


def load(filename: str, source: bytes) -> ModuleType:
    """Runs a plugin's source once, as a module that is named by the source's hash."""
    name = PLUGIN_PREFIX + digest(source)
    with _loading:
        if name not in _sources:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = filename
            exec(compile(source, filename, "exec"), vars(module))
            _sources[name] = filename, source
    return sys.modules[name]


def loaded() -> list[tuple[str, bytes]]:
    return list(_sources.values())


def source_of(module: str) -> tuple[str, bytes]:
    """Returns a loaded plugin's file name and content."""
    return _sources[module]


def loaded_module(name: str) -> ModuleType:
    """Returns a plugin's module.

    Any other name raises KeyError, so that a saved name can reach no other code.
    """
    return load(*_sources[name])
