"""The classes in `stages/`, found by importing all of its files and not through the catalogue."""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path

from segvox.stages.items import Computation

STAGES = Path(__file__).parent.parent / "stages"


@cache
def _called():
    """Imports every file, and gives the names that are called in them."""
    files = [*STAGES.rglob("[!_]*.py")]
    for file in files:
        import_module(".".join(["segvox.stages", *file.relative_to(STAGES).with_suffix("").parts]))
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    return {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}


def subclasses(kind):
    _called()
    children = [
        each for each in kind.__subclasses__() if each.__module__.startswith("segvox.stages.")
    ]
    return {each for child in children for each in (child, *subclasses(child))}


@cache
def computations():
    """All but the abstract ones, which serve only as base classes."""
    return [
        kind
        for kind in subclasses(Computation)
        if kind.stable_tag or not subclasses(kind) or kind.__name__ in _called()
    ]
