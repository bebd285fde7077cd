"""The four rooms import each other in one direction, and no two computations share a name."""

import ast
from collections import Counter
from pathlib import Path

import pytest

from segvox.cluster.keys import Keyed
from segvox.stages.catalogue import STAGE_MODULES
from segvox.stages.stage import built_in

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "kernels": set(),
    "cluster": set(),
    "stages": {"kernels", "cluster"},
    "pipeline": {"kernels", "cluster", "stages"},
}
NOT_FOR_KERNELS = {"dask", "distributed", "zarr", "xarray", "fsspec", "pandas", "yaml", "soundfile"}


def imported(file):
    """The rooms and outside packages that a file imports."""
    package = file.relative_to(ROOT).parent.parts
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.removeprefix("segvox.").split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            module = (node.module or node.names[0].name).removeprefix("segvox.")
            yield (*start, *module.split("."))[0]


@pytest.mark.parametrize("room", MAY_IMPORT)
def test_imports_run_one_way(room):
    forbidden = set(MAY_IMPORT) - MAY_IMPORT[room] - {room}
    forbidden |= NOT_FOR_KERNELS if room == "kernels" else set()
    found = {(file.name, name) for file in (ROOT / room).rglob("*.py") for name in imported(file)}
    assert {name for _, name in found} >= MAY_IMPORT[room] | {room}
    assert not {(file, name) for file, name in found if name in forbidden}


def descendants(kind):
    return {each for child in kind.__subclasses__() for each in (child, *descendants(child))}


def test_no_two_computations_share_a_name():
    """A key holds the class's name but not its module, so that files can move."""
    for name in STAGE_MODULES:
        built_in(name).check_definition()
    ours = [kind for kind in descendants(Keyed) if kind.__module__.startswith("segvox.")]
    assert len(ours) > 50
    assert Counter(kind.__name__ for kind in ours).most_common(1)[0][1] == 1
