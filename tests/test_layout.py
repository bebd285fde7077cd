"""Imports run one way, and every stage and computation can be found by a name of its own."""

import ast
from collections import Counter, defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from built_in_classes import computations, subclasses

from segvox.cluster.keys import tag_of
from segvox.pipeline.graph.catalogue import stage_kind
from segvox.pipeline.system.loading import part_class
from segvox.stages.catalogue import PART_MODULES, STAGE_MODULES
from segvox.stages.stage import Stage

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "kernels": set(),
    "cluster": set(),
    "stages": {"kernels", "cluster"},
    "pipeline": {"kernels", "cluster", "stages"},
}
NOT_FOR_KERNELS = {"dask", "distributed", "zarr", "xarray", "fsspec", "pandas", "yaml", "soundfile"}


@cache
def imports():
    """Pairs of a file and what it imports anywhere in its text, each as the parts of a path."""
    files = [file.relative_to(ROOT) for top in MAY_IMPORT for file in (ROOT / top).rglob("*.py")]
    return {(file.with_suffix("").parts, each) for file in files for each in imported_by(file)}


def imported_by(file):
    for node in ast.walk(ast.parse((ROOT / file).read_bytes())):
        if isinstance(node, ast.Import):
            yield from (located(*alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = file.parts[: -node.level] if node.level else ()
            module = node.module.split(".") if node.module else ()
            yield from (located(*start, *module, alias.name) for alias in node.names)


def located(*name):
    """The file that holds a dotted name, or else the outside package."""
    parts = name[1:] if name[0] == "segvox" else name
    for end in range(len(parts), 0, -1):
        for file in (parts[:end], (*parts[:end], "__init__")):
            if ROOT.joinpath(*file).with_suffix(".py").is_file():
                return file
    return name[:1]


def circle_in(pairs):
    graph = defaultdict(set)
    for importer, imported in pairs:
        graph["/".join(importer)].add("/".join(imported))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return " is imported by ".join(error.args[1])
    return None


def as_neighbours(importer, imported):
    """The two files or folders that hold them, in the deepest folder that holds both."""
    depth = next(n for n, (a, b) in enumerate(zip(importer, imported, strict=False), 1) if a != b)
    return importer[:depth], imported[:depth]


@pytest.mark.parametrize("top", MAY_IMPORT)
def test_imports_run_one_way(top):
    forbidden = set(MAY_IMPORT) - MAY_IMPORT[top] - {top}
    if top == "kernels":
        forbidden |= NOT_FOR_KERNELS
    found = {(file, other[0]) for file, other in imports() if file[0] == top}
    assert {name for _, name in found} >= MAY_IMPORT[top] | {top}
    assert not {(file, name) for file, name in found if name in forbidden}


def test_files_import_each_other_in_no_circle():
    assert circle_in(imports()) is None


def test_folders_import_each_other_in_no_circle_at_any_depth():
    assert circle_in(as_neighbours(*pair) for pair in imports()) is None


def test_a_circle_of_folders_is_found_where_their_files_form_none():
    pairs = [(("top", "a", "1"), ("top", "b", "1")), (("top", "b", "2"), ("top", "a", "2"))]
    assert circle_in(pairs) is None
    assert "top/a is imported by top/b" in circle_in(as_neighbours(*pair) for pair in pairs)


def test_only_the_pipeline_imports_the_engine():
    engine = ("stages", "engine")
    importers = {file for file, other in imports() if other[:2] == engine and file[:2] != engine}
    assert importers
    assert not {file for file in importers if file[0] != "pipeline"}


def test_every_computation_has_a_tag_of_its_own():
    """A key holds the tag, and neither the class's name nor its module, so both may change."""
    assert len(computations()) > 50
    assert not [kind for kind in computations() if not kind.stable_tag]
    assert not [tag for tag, n in Counter(map(tag_of, computations())).items() if n > 1]


def test_the_catalogue_has_every_stage():
    stages = {kind for kind in subclasses(Stage) if "run" in vars(kind)}
    assert stages == {*map(stage_kind, STAGE_MODULES)}
    for kind in stages:
        kind.check_definition()


def test_the_catalogue_has_every_part_that_lies_beside_those_of_systems():
    assert [tag_of(part_class(tag)) for tag in PART_MODULES] == [*PART_MODULES]
    beside = {tag_of(kind) for kind in computations() if kind.__module__ in PART_MODULES.values()}
    in_no_scorer = {"lengths", "speech_stretches", "bandwidth", "background_fit"}
    assert beside - {*PART_MODULES} == in_no_scorer
