"""A system's stages, run again on what they once trained, and ready to score."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ...cluster.errors import InputError
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs, Utterance
from ...stages.items import Computation, Desk, Item
from ...stages.products import Features, Scorer
from ...stages.stage import Stage
from ...stages.steps.features import Frames
from ...stages.tasks import Comparison
from ..graph.nodes import Graph, build_graph
from ..graph.recipe import Recipe
from .files import Tables, from_npz
from .manifest import ARRAYS, Manifest, sha256
from .memory import Held, Memory, MemoryDesk, MemoryWork, NotingDesk, loaded, outline

Labels = Mapping[str, Mapping[str, str]]  # by column, then by the utterance's name

NO_TRIALS = Pairs([], [], np.zeros(0, int), np.zeros(0, int))
FRAME_SECONDS = 0.01  # of features that were not made here


@dataclass(frozen=True)
class Scoring:
    scorer: Scorer
    data: Dataset  # whose background is the cohort
    memories: Mapping[str, Memory]  # the cohort's

    @classmethod
    def load(cls, folder: Path, manifest: Manifest, plugins: Sequence[str]) -> Self:
        contents = {name: manifest.content(folder, name) for name in manifest.files}
        graph, tables = _graph(folder, manifest, plugins), from_npz(contents[ARRAYS])
        cohort = {speaker: unheard(names) for speaker, names in manifest.cohort.items()}
        data = Dataset(cohort, NO_TRIALS, manifest.columns, manifest.borrowed)
        memory: Memory = {}
        memories = dict.fromkeys((each.name for each in data.background), memory)
        scorer = _rerun(graph, manifest, tables, data, memories)
        if scorer is None or outline(scorer) != manifest.outline:
            raise InputError(
                f"the system {folder} was exported by segvox {manifest.segvox}, whose stages work "
                "differently from these. Use that version, or run and export it again."
            )
        scoring = cls(scorer, data, memories)
        memory |= scoring.restored(manifest.kept, tables)
        return scoring

    def restored(self, kept: Sequence[Sequence[Sequence[str]]], tables: Tables) -> Memory:
        """Undoes `saved_form`."""
        memory: Memory = {}
        for number, (key, groups) in enumerate(zip(self.scorer.reach, kept, strict=True)):
            rows = tables.get(f"kept-{number}", [])
            # Those without a value come last.
            padded = [*rows, *[None] * (len(groups) - len(rows))]
            memory |= {(key, tuple(names)): row for names, row in zip(groups, padded, strict=True)}
        return memory

    def score(
        self, models: Sequence[Held], tests: Sequence[Held], labels: Labels, *where: np.ndarray
    ) -> np.ndarray:
        """Of the pairs at these rows and columns. `labels` are for matching cohorts."""
        columns = {
            name: ChainMap(dict(labels.get(name, {})), dict(cells))
            for name, cells in self.data.columns.items()
        }
        data = replace(self.data, columns=columns) if columns else self.data
        work = MemoryWork(data, {**self.memories, **_memories([*models, *tests])})
        pairs = Pairs([each.group for each in models], [each.group for each in tests], *where)
        return self.scorer.score(work, pairs)

    def essentials(self, held: Held, *, as_test: bool = False) -> Memory:
        """The kept values from which a model is scored, and if so asked a test too."""
        desk = NotingDesk(MemoryDesk(_memories([held])))
        for part in self._parts:
            if isinstance(part, Comparison):
                for side in (part.models, part.tests) if as_test else (part.models,):
                    Item(desk, held.group).get(side)
        return desk.noted

    def speech_seconds(self, held: Held) -> list[float]:
        """In each utterance."""
        desk = MemoryDesk(_memories([held]))
        return [speech_seconds(self._parts, desk, each) for each in held.group]

    @cached_property
    def _parts(self) -> list[Computation]:
        return self.scorer.all_parts


def saved_form(scorer: Scorer, memory: Memory) -> tuple[list[list[list[str]]], Tables]:
    """For each kept collection, by its number: the groups, and a table of their values."""
    kept, tables = [], {}
    for number, key in enumerate(scorer.reach):
        own = [(names, value) for (shelf, names), value in memory.items() if shelf == key]
        own.sort(key=lambda entry: entry[1] is None)
        kept.append([[*names] for names, _ in own])
        tables[f"kept-{number}"] = [value for _, value in own if value is not None]
    return kept, tables


def speech_seconds(parts: Sequence[Computation], desk: Desk, utterance: Utterance) -> float:
    """By one rule for all systems, whether they model the pauses or not. 0 if it is unusable."""
    item, features = (
        Item(desk, (utterance,)),
        [each for each in parts if isinstance(each, Features)],
    )
    speech = [item.get(each) for each in features]
    if not speech or not all(speech):
        return 0.0
    for part in parts:
        if isinstance(part, Frames):
            return len(part.speech_frames(item, "both")) * part.timing[0]
    return min(len(each.frames) for each in speech if each) * FRAME_SECONDS


def unheard(names: Iterable[str]) -> Group:
    """Utterances whose audio is not at hand."""
    return tuple(Utterance(name, name, "") for name in names)


def _memories(held: Iterable[Held]) -> dict[str, Memory]:
    return {utterance.name: each.memory for each in held for utterance in each.group}


def _graph(folder: Path, manifest: Manifest, plugins: Sequence[str]) -> Graph:
    folders = {name: dict.fromkeys(settings, folder) for name, settings in manifest.stages.items()}
    recipe = Recipe(str(folder), {"result": manifest.result}, manifest.stages, folders=folders)
    return build_graph(recipe, _plugin_stages(folder, manifest, plugins))


def _plugin_stages(
    folder: Path, manifest: Manifest, plugins: Sequence[str]
) -> dict[str, type[Stage]]:
    """A system's folder is data. Code runs only if the user names it."""
    given = {sha256(Path(file).read_bytes()): file for file in plugins}
    for name, digest in manifest.plugins.items():
        if digest not in given:
            raise InputError(
                f"the system needs the code of the plugin {name}, exactly as it was in the run. "
                f"If you trust its copy, add --plugin {folder / 'plugins' / name}"
            )
    if not manifest.plugins:
        return {}
    from ..running.job import load_plugins

    return load_plugins([given[digest] for digest in manifest.plugins.values()])


def _rerun(
    graph: Graph, manifest: Manifest, tables: Tables, data: Dataset, memories: Mapping[str, Memory]
) -> Scorer | None:
    """None if a stage no longer asks for the results that it did."""
    numbers = {number for each in manifest.trained.values() for number in each}
    results = {number: loaded(number, *tables.get(f"trained-{number}", [])) for number in numbers}
    products: dict[str, Computation] = {}
    for name, node in graph.nodes.items():
        work = MemoryWork(data, memories, [results[number] for number in manifest.trained[name]])
        products[name] = node.stage.given(products).run(work)
        if work.n_kept != len(work.trained):
            return None
    return scorer if isinstance(scorer := products[graph.result], Scorer) else None
