"""The classes in `stages/`, found by importing all of its files and not through the catalogue."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

from segvox.stages.items import Computation

STAGES = Path(__file__).parent.parent / "stages"


@cache
def _source():
    files = [*STAGES.rglob("[!_]*.py")]
    for file in files:
        import_module(".".join(["segvox.stages", *file.relative_to(STAGES).with_suffix("").parts]))
    return "\n".join(file.read_text("utf-8") for file in files)


def subclasses(kind):
    _source()
    children = [each for each in kind.__subclasses__() if each.__module__.startswith("segvox.")]
    return {each for child in children for each in (child, *subclasses(child))}


@cache
def computations():
    """All but the abstract ones, which serve only as base classes."""
    return [
        kind
        for kind in subclasses(Computation)
        if kind.stable_tag
        or not subclasses(kind)
        or re.search(rf"(?<!class )(?<!case )\b{kind.__name__}\(", _source())
    ]
