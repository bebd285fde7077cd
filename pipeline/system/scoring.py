"""A system's scorer, loaded with its cohort and ready to score recordings in memory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...cluster.errors import InputError
from ...cluster.plugins import load
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs
from ...stages.domain.scorers import unselected
from ...stages.engine.memory_work import Memory, MemoryCache, MemoryWork, NotingCache, names_of
from ...stages.frontend.detector import DetectedSpeech, shipped_network
from ...stages.items import Arrays, Collection, Item, PairScorer, add_up
from ...stages.products import Scorer
from ...stages.scoring.quality import SpeechSeconds, quality_measures
from ...stages.scoring.scorers import Calibrated
from ...stages.scoring.similarities import similarities
from ...stages.ubm.adaptation import BaumWelchStats
from .files import Tables, from_npz, unless_damaged
from .manifest import ARRAYS, COPY_AGAIN, MANIFEST, Kept, Manifest, sha256
from .parts import loaded_parts
from .recordings import located

if TYPE_CHECKING:
    from ...stages.hmm.prompts import Misreading

SELF_TEST, SELF_TEST_RATE = "self-test", 8000  # its table, which has a model's and a test's samples


@dataclass(frozen=True)
class CachedUtterances:
    """One side of a trial. All that is computed from it stays in its `memory`, and ends with it."""

    group: Group
    memory: Memory = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)  # by column, for matching a cohort


@dataclass(frozen=True)
class Scoring:
    """A scorer with its cohort, which is all that a trial needs besides its two sides."""

    scorer: Scorer
    names: Mapping[str, str]  # the parts' names in the system's files, by their keys
    data: Dataset  # whose background is the cohort
    cohort: Memory = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest, plugins: Sequence[str]) -> Self:
        """Loads a system's scorer, and refuses it if its self-test gives another score now."""
        checked = {name: manifest.content(folder, name) for name in manifest.files}
        tables = from_npz(checked[ARRAYS])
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
            CachedUtterances((utterance,))
            for side in ("model", "test")
            for utterance, _ in located(signals[side], {"rate": SELF_TEST_RATE, "text": text}, side)
        )
        with suppress(InputError):
            return self.score_test(test, [model])[0]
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
        rows: np.ndarray,
        columns: np.ndarray,
        *,
        raw: bool = False,
    ) -> np.ndarray:
        """Scores `models[rows[i]]` on `tests[columns[i]]`. A `raw` score is not yet calibrated."""
        pairs = Pairs([m.group for m in models], [t.group for t in tests], rows, columns)
        scorer = uncalibrated(self.scorer) if raw else self.scorer
        return scorer.score(self._work([*models, *tests]), pairs)

    def score_test(self, test: CachedUtterances, models: Sequence[CachedUtterances]) -> list[float]:
        """Scores each of the models on one test."""
        rows = np.arange(len(models))
        return self.score(models, [test], rows, np.zeros_like(rows)).tolist()

    def raw_scores(self, test: CachedUtterances, models: Sequence[CachedUtterances]) -> np.ndarray:
        rows = np.arange(len(models))
        return self.score(models, [test], rows, np.zeros_like(rows), raw=True)

    def final_scores(self, raw: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Gives the scores that the pipeline would, from raw ones and the sides' seconds."""
        last = unselected(self.scorer)
        return last.line(raw, seconds) if isinstance(last, Calibrated) else raw

    def similarities(self, test: CachedUtterances, model: CachedUtterances) -> np.ndarray:
        pair = Pairs.every([model.group], [test.group])
        return similarities(uncalibrated(self.scorer), self._work([model, test]), pair)

    def misreading(
        self, test: CachedUtterances, model: CachedUtterances, texts: Sequence[str]
    ) -> "Misreading | None":
        """Finds where the test departs from its text, as the model's speaker would say that."""
        from ...stages.hmm.prompts import misreading

        return misreading(self.scorer, _item(test), _item(model), texts)

    def essentials(
        self, side: CachedUtterances, *, as_test: bool = False, with_sums: bool = False
    ) -> Memory:
        """Computes the values from which a model, or also a test, is scored without audio.

        The sums are what it takes to add more speech to the model later.
        """
        cache = NotingCache(MemoryCache(_memories([side])))
        wanted = self._sums if with_sums else []
        for part in self.scorer.all_parts:
            if isinstance(part, PairScorer):
                wanted += [part.models, part.tests] if as_test else [part.models]
        for collection in wanted:
            Item(cache, side.group).get(collection)
        return cache.noted

    def joined(self, new: CachedUtterances, old: CachedUtterances) -> CachedUtterances:
        """One model of both. Raises InputError if that would take the old side's audio."""
        both = CachedUtterances(
            new.group + old.group, old.memory | new.memory, {**old.labels, **new.labels}
        )
        for part in self._sums:
            both.memory[part.key, names_of(both.group)] = add_up(_item(s)[part] for s in (old, new))
        self.essentials(both)
        return both

    def speech_seconds(self, side: CachedUtterances) -> list[float]:
        """Measures the seconds of speech in each utterance, and refuses one that is unusable."""
        items = [_item(replace(side, group=(each,))) for each in side.group]
        if not (measure := self._speech_seconds):
            stretches = (item[DetectedSpeech(shipped_network())]["stretches"] for item in items)
            return [float(np.diff(each).sum()) for each in stretches]
        return [float(item[measure]["seconds"]) for item in items]

    def quality(self, side: CachedUtterances) -> dict[str, float]:
        return {name: _item(side)[measure] for name, measure in self._measures.items()}

    @cached_property
    def _speech_seconds(self) -> SpeechSeconds | None:
        return SpeechSeconds.of(self.scorer)

    @cached_property
    def _measures(self) -> dict[str, Collection[float]]:
        return quality_measures(self.scorer)

    @property
    def _sums(self) -> list[Collection[Any]]:
        """The values of a group that are the sums of its utterances' values."""
        return [p for p in self.scorer.all_parts if isinstance(p, BaumWelchStats | SpeechSeconds)]

    def _work(self, sides: Sequence[CachedUtterances]) -> MemoryWork:
        memories = dict.fromkeys((each.name for each in self.data.background), self.cohort)
        return MemoryWork(_with_labels(self.data, sides), memories | _memories(sides))


def uncalibrated(scorer: Scorer) -> Scorer:
    """The scorer before the recipe's last stage, if that is `calibrate`."""
    return last.raw if isinstance(last := unselected(scorer), Calibrated) else scorer


def _item(side: CachedUtterances) -> Item:
    return Item(MemoryCache(_memories([side])), side.group)


def _memories(sides: Iterable[CachedUtterances]) -> dict[str, Memory]:
    return {utterance.name: side.memory for side in sides for utterance in side.group}


def _with_labels(data: Dataset, sides: Sequence[CachedUtterances]) -> Dataset:
    """Adds the sides' labels to the columns by which the cohort is matched."""
    columns = {name: dict(cells) for name, cells in data.columns.items()}
    for name, cells in columns.items():
        cells |= {u.name: s.labels[name] for s in sides if name in s.labels for u in s.group}
    return replace(data, columns=columns) if columns else data


def _plugin_modules(folder: Path, manifest: Manifest, plugins: Sequence[str]) -> list[ModuleType]:
    """Loads the system's plugins. A folder is only data, so the user must name each one."""
    given = {sha256(Path(file).read_bytes()): file for file in plugins}
    for name, digest in manifest.plugins.items():
        if digest not in given:
            raise InputError(
                f"the system needs the code of the plugin {name}, exactly as it was in the run. "
                f"If you trust its copy, add --plugin {folder / 'plugins' / name}"
            )
    return [load(given[each], Path(given[each]).read_bytes()) for each in manifest.plugins.values()]
