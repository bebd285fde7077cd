"""A system's scorer, loaded with its cohort and ready to score recordings in memory."""

import math
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np

from ...cluster.errors import InputError
from ...cluster.plugins import load
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs
from ...stages.engine.memory_work import Memory, MemoryCache, MemoryWork, NotingCache
from ...stages.frontend.frames import Frames
from ...stages.items import Arrays, Item, PairScorer
from ...stages.products import Features, Scorer
from .files import Tables, from_npz, unless_damaged
from .manifest import ARRAYS, COPY_AGAIN, MANIFEST, Kept, Manifest, sha256
from .parts import loaded_parts
from .recordings import of_samples

Labels = Mapping[str, Mapping[str, str]]  # by column, then by the utterance's name

FRAME_SECONDS = 0.01  # of features that were not made here
SELF_TEST, SELF_TEST_RATE = "self-test", 8000  # its table, which has a model's and a test's samples


class CachedUtterances(NamedTuple):
    """Speech, with all that has been made of it. That lasts as long as this does."""

    group: Group
    memory: Memory


@dataclass(frozen=True)
class Scoring:
    scorer: Scorer
    names: Mapping[str, str]  # the parts' names in the system's files, by their keys
    data: Dataset  # whose background is the cohort
    cohort: Memory = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest, plugins: Sequence[str]) -> Self:
        """Refuses a system for whose self-test this code no longer gives the saved score."""
        tables = from_npz({name: manifest.content(folder, name) for name in manifest.files}[ARRAYS])
        modules = _plugin_modules(folder, manifest, plugins)
        if manifest.format == 1:
            from .format_1 import scorer_of

            scorer = scorer_of(manifest, tables, folder, modules)
            names = {key: f"kept-{number}" for number, key in enumerate(scorer.reach)}
        else:
            with unless_damaged(folder / MANIFEST, f"{COPY_AGAIN} Or else upgrade segvox."):
                parts = loaded_parts(manifest.parts, tables, folder)
                scorer = parts[manifest.made[manifest.result]]
            names = {part.key: name for name, part in parts.items()}
        scoring = cls(scorer, names, manifest.dataset())
        scoring.cohort.update(scoring.restored(manifest.kept, tables))
        if test := manifest.self_test:
            found = scoring.self_test(tables[SELF_TEST][0], test["text"])
            if not abs(found - test["score"]) <= test["tolerance"]:
                raise InputError(
                    f"the system {folder} gives {found:.5g} for its test signal, and gave "
                    f"{test['score']:.5g} when segvox {manifest.segvox} exported it, so the code "
                    "has changed. Use that version, or run and export it again."
                )
        return scoring

    def self_test(self, signals: Arrays, text: str) -> float:
        """Scores the "test" on the "model", or gives NaN if the system can make nothing of them."""
        model, test = (
            CachedUtterances((of_samples(side, signals[side], SELF_TEST_RATE, text),), {})
            for side in ("model", "test")
        )
        with suppress(InputError):
            return float(self.score([model], [test], {}, *np.zeros((2, 1), int))[0])
        return math.nan

    def saved_form(self, memory: Memory) -> tuple[Kept, Tables]:
        """Gives the groups that each part has a value for, and a table of those values."""
        kept, tables = {}, {}
        for (key, names), value in sorted(memory.items(), key=lambda entry: entry[1] is None):
            kept.setdefault(self.names[key], []).append([*names])
            if value is not None:
                tables.setdefault(self.names[key], []).append(value)
        return kept, tables

    def restored(self, kept: Kept, tables: Tables) -> Memory:
        """Undoes `saved_form`, in which the groups without a value come last."""
        return {
            (key, tuple(names)): row
            for key, part in self.names.items()
            for names, row in zip_longest(kept.get(part, ()), tables.get(part, ()))
        }

    def score(
        self,
        models: Sequence[CachedUtterances],
        tests: Sequence[CachedUtterances],
        labels: Labels,
        *where: np.ndarray,
    ) -> np.ndarray:
        """Scores the pairs at these rows and columns. `labels` are for matching cohorts."""
        columns = {
            name: ChainMap(dict(labels.get(name, {})), dict(cells))
            for name, cells in self.data.columns.items()
        }
        data = replace(self.data, columns=columns) if columns else self.data
        memories = dict.fromkeys((each.name for each in self.data.background), self.cohort)
        work = MemoryWork(data, memories | _memories([*models, *tests]))
        pairs = Pairs([each.group for each in models], [each.group for each in tests], *where)
        return self.scorer.score(work, pairs)

    def essentials(self, held: CachedUtterances, *, as_test: bool = False) -> Memory:
        """The kept values from which a model is scored, and if so asked a test too."""
        cache = NotingCache(MemoryCache(_memories([held])))
        for part in self.scorer.all_parts:
            if isinstance(part, PairScorer):
                for side in (part.models, part.tests) if as_test else (part.models,):
                    Item(cache, held.group).get(side)
        return cache.noted

    def speech_seconds(self, held: CachedUtterances) -> list[float]:
        """The seconds of speech in each utterance."""
        cache = MemoryCache(_memories([held]))
        return [speech_seconds(self.scorer, Item(cache, (each,))) for each in held.group]


def speech_seconds(scorer: Scorer, item: Item) -> float:
    """By one rule for all systems, whether they model the pauses or not. 0 if it is unusable."""
    features = [each for each in scorer.all_parts if isinstance(each, Features)]
    speech = [item.get(each) for each in features]
    if not speech or not all(speech):
        return 0.0
    for part in features:
        if isinstance(part, Frames):
            return len(part.speech_frames(item, "both")) * part.timing[0]
    return min(len(each.frames) for each in speech if each) * FRAME_SECONDS


def _memories(held: Iterable[CachedUtterances]) -> dict[str, Memory]:
    return {utterance.name: each.memory for each in held for utterance in each.group}


def _plugin_modules(folder: Path, manifest: Manifest, plugins: Sequence[str]) -> list[ModuleType]:
    """A system's folder is data. Code runs only if the user names it."""
    given = {sha256(Path(file).read_bytes()): file for file in plugins}
    for name, digest in manifest.plugins.items():
        if digest not in given:
            raise InputError(
                f"the system needs the code of the plugin {name}, exactly as it was in the run. "
                f"If you trust its copy, add --plugin {folder / 'plugins' / name}"
            )
    return [load(given[each], Path(given[each]).read_bytes()) for each in manifest.plugins.values()]
