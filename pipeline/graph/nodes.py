"""From a recipe to a checked graph: a node for each stage and each point of the sweeps above it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import product
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from ...cluster.errors import suggestion
from ...stages.products import Scorer
from ...stages.stage import Stage
from .catalogue import KINDS, stage_kind
from .meanings import meaning_of
from .recipe import Recipe
from .sweeps import Sweep, find_sweeps

MOST_NODES = 2000

Point = Mapping[str, int]  # a position in each of some sweeps


@dataclass(frozen=True)
class Node:
    """One stage at one point of the sweeps that reach it."""

    name: str  # the stage's, and its point: "tnorm,max_duration=5"
    stage_name: str
    stage: Stage
    point: Point
    inputs: Mapping[str, str]  # nodes, by the names of their stages

    @property
    def is_system(self) -> bool:
        return issubclass(self.stage.product(), Scorer)


@dataclass(frozen=True)
class Graph:
    recipe: Recipe
    nodes: dict[str, Node]  # each after its inputs
    sweeps: Mapping[str, Sweep]
    result: str  # the node whose scores are the run's

    def swept_values(self, node: Node) -> dict[str, Any]:
        return {name: self.sweeps[name].coordinates[at] for name, at in node.point.items()}

    def filled_recipe(self) -> dict[str, Any]:
        """Gives the recipe with its defaults. It keeps the stages' order, and so the sweeps'."""
        examples = {node.stage_name: node.stage for node in self.nodes.values()}
        stages = {
            name: {"do": written["do"], **written, **examples[name].model_dump(mode="json")}
            for name, written in self.recipe.stages.items()
        }
        for sweep in self.sweeps.values():
            for (stage, setting), values in sweep.values.items():
                files = self._swept_files(sweep, stage, setting)
                values = [files.get(at, value) for at, value in enumerate(values)]
                own = {"sweep": values} if "sweep" in self.recipe.stages[stage][setting] else {}
                stages[stage][setting] = {**own, "as": sweep.name}
        return {
            **self.recipe.options,
            "stages": stages,
            "result": self.nodes[self.result].stage_name,
        }

    def _swept_files(self, sweep: Sweep, stage: str, setting: str) -> dict[int, str]:
        """Gives the full path at each position, since the recipe is saved elsewhere."""
        return {
            node.point[sweep.name]: str(file)
            for node in self.nodes.values()
            if node.stage_name == stage and isinstance(file := getattr(node.stage, setting), Path)
        }


def build_graph(recipe: Recipe, plugins: Mapping[str, type[Stage]]) -> Graph:
    """Checks every stage's settings and inputs, and expands the sweeps."""
    sweeps = {sweep.name: sweep for sweep in find_sweeps(recipe)}
    variants = {name: _variants(recipe, name, plugins, sweeps) for name in recipe.stages}
    inputs = {name: _checked_inputs(recipe, name, variants) for name in recipe.stages}
    dimensions: dict[str, list[str]] = {}
    nodes: dict[str, Node] = {}
    for name in _in_order(recipe, inputs):
        own = [*variants[name][0][0]]
        above = {each for source in inputs[name] for each in dimensions[source]}
        dimensions[name] = [each for each in sweeps if each in own or each in above]
        for point in _points(recipe, name, [sweeps[each] for each in dimensions[name]], len(nodes)):
            stage = next(s for at, s in variants[name] if at.items() <= point.items())
            sources = {
                source: _node_name(source, {d: point[d] for d in dimensions[source]}, sweeps)
                for names in stage.inputs().values()
                for source in names
            }
            node = Node(_node_name(name, point, sweeps), name, stage, point, sources)
            nodes[node.name] = node
    return Graph(recipe, nodes, sweeps, _result(recipe, [*nodes.values()]))


def _node_name(stage: str, point: Point, sweeps: Mapping[str, Sweep]) -> str:
    return ",".join([stage, *(f"{name}={sweeps[name].labels[at]}" for name, at in point.items())])


def _points(recipe: Recipe, stage: str, sweeps: Sequence[Sweep], n_nodes: int = 0) -> list[Point]:
    sizes = [len(sweep.labels) for sweep in sweeps]
    if n_nodes + math.prod(sizes) > MOST_NODES:
        recipe.fail(
            ("stages", stage),
            f"the sweeps make over {MOST_NODES:,} stages. Sweep fewer values, or tie some sweeps.",
        )
    names = [sweep.name for sweep in sweeps]
    return [dict(zip(names, at, strict=True)) for at in product(*map(range, sizes))]


def _variants(
    recipe: Recipe, name: str, plugins: Mapping[str, type[Stage]], sweeps: Mapping[str, Sweep]
) -> list[tuple[Point, Stage]]:
    """The stage with checked settings, at each point of its own sweeps."""
    do, known = str(recipe.stages[name].get("do", "")).lower(), [*KINDS, *plugins]
    if do not in known:
        found = f"there is no kind of stage `{do}`" if do else f"the stage {name} needs a `do`"
        recipe.fail(("stages", name, "do"), f"{found}. {suggestion(do, known)}")
    kind = plugins.get(do) or stage_kind(do)
    recipe.drop_old_settings(name, kind.input_kinds())
    settings = {key: value for key, value in recipe.stages[name].items() if key != "do"}
    own = [sweep for sweep in sweeps.values() if any(stage == name for stage, _ in sweep.values)]
    variants = []
    for point in _points(recipe, name, own):
        for sweep in own:
            settings |= {
                s: v[point[sweep.name]] for (at, s), v in sweep.values.items() if at == name
            }
        variants.append((point, _validated(recipe, name, kind, settings)))
    return variants


def _validated(recipe: Recipe, name: str, kind: type[Stage], settings: dict[str, Any]) -> Stage:
    try:
        return kind.model_validate(settings, context=recipe.folders[name])
    except ValidationError as error:
        # A misspelt setting explains the one that is then missing.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = first["loc"]
    setting = ".".join([name, *map(str, place)])
    reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if first["type"] == "extra_forbidden":
        hint = suggestion(place[-1], kind.model_fields) if len(place) == 1 else "Remove it."
        message = f"there is no setting {setting}. {hint}"
    elif first["type"] == "missing":
        message = f"{setting} must be given. {meaning_of(kind, str(place[-1]))}"
    else:
        message = f"{setting} is {first['input']!r}: {reason}." if place else f"{name}: {reason}."
        message = message.replace("?.", "?")
    recipe.fail(("stages", name, *place), message)


def _checked_inputs(
    recipe: Recipe, name: str, variants: Mapping[str, Sequence[tuple[Point, Stage]]]
) -> list[str]:
    sources = {}
    wanted = variants[name][0][1].input_kinds()
    for _, stage in variants[name]:
        sources |= {
            (s, source): wanted[s] for s, names in stage.inputs().items() for source in names
        }
    for (setting, source), kind in sources.items():
        suited = [n for n, each in variants.items() if issubclass(each[0][1].product(), kind)]
        if source not in suited:
            what = " or ".join(each.__name__ for each in get_args(kind) or [kind])
            found = (
                f"{source} does not make {what}"
                if source in variants
                else f"there is no stage {source}"
            )
            hint = suggestion(source, suited) if suited else f"Add a stage that makes {what}."
            recipe.fail(("stages", name, setting), f"{name}.{setting}: {found}. {hint}")
    return [source for _, source in sources]


def _in_order(recipe: Recipe, inputs: Mapping[str, Sequence[str]]) -> list[str]:
    try:
        return [*TopologicalSorter(inputs).static_order()]
    except CycleError as error:
        cycle = error.args[1]
        recipe.fail(("stages", cycle[0]), f"{' → '.join(cycle)} is a circle. Change an input.")


def _result(recipe: Recipe, nodes: Sequence[Node]) -> str:
    systems = {node.stage_name: node.name for node in reversed(nodes) if node.is_system}
    if not systems:
        recipe.fail(("stages",), "no stage gives scores. Add one, such as {do: score, ...}.")
    last = [name for name in recipe.stages if name in systems][-1]
    if (result := str(recipe.options.get("result") or last).lower()) not in systems:
        recipe.fail(
            ("result",), f"{result} is no stage that gives scores. {suggestion(result, systems)}"
        )
    return systems[result]
