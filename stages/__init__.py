"""The stages of an evaluation, and the interface that a plugin's stages are written to.

That interface is the modules `items`, `products`, `stage` and `work`, which docs/api.md describes.
Their names can be imported from here too. All else may change.
"""

from importlib import import_module
from typing import Any

_INTERFACE = {
    "items": "Arrays Collection Item Stored Sum Training UnusableError",
    "products": "Background Features Scorer Speech TiledScorer Vectors",
    "stage": "File Input Settings Stage",
    "work": "Pairs Work",
}


def __getattr__(name: str) -> Any:
    """Imports late, so that reading audio or using a trained system loads no more than it needs."""
    for module, names in _INTERFACE.items():
        if name in names.split():
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
