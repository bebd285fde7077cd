"""A system's scorer, loaded with its cohort and ready to score recordings in memory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np

from ...cluster.errors import InputError
from ...cluster.plugins import load
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs
from ...stages.domain.scorers import SelectedCohort
from ...stages.engine.memory_work import Memory, MemoryCache, MemoryWork, NotingCache, names_of
from ...stages.frontend.detector import shipped_detector
from ...stages.items import Arrays, Collection, Computation, Item, PairScorer, add_up
from ...stages.products import Scorer, TiledScorer, Vectors
from ...stages.scoring.quality import SpeechSeconds, quality_measures
from ...stages.scoring.scorers import Calibrated
from ...stages.ubm.adaptation import BaumWelchStats
from ...stages.ubm.inner_products import InnerProducts
from ...stages.vectors.transforms import Concatenated, UnitVectors
from ...stages.work import Work
from .loading import (
    ARRAYS,
    COPY_AGAIN,
    MANIFEST,
    Kept,
    Manifest,
    Tables,
    from_npz,
    loaded_parts,
    sha256,
    unless_damaged,
)
from .recordings import AudioRecord, located

SELF_TEST, SELF_TEST_RATE = "self-test", 8000  # its table, which has a model's and a test's samples


@dataclass(frozen=True, eq=False)
class Voice:
    """One side of a trial. All that is computed from it stays in its `memory`, and ends with it."""

    group: Group
    memory: Memory = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)  # by column, for matching a cohort
    audio: tuple[AudioRecord, ...] = ()
    name: str = ""
    quality: Mapping[str, float] = field(default_factory=dict)  # see `quality_measures`

    @property
    def seconds(self) -> float:
        return sum(each.speech_seconds for each in self.audio)

    @property
    def item(self) -> Item:
        return Item(MemoryCache(_memories([self])), self.group)

    def parts(self) -> list["Voice"]:
        """Gives each of its recordings by itself."""
        own = zip(self.group, self.audio, strict=True)
        return [Voice((each,), self.memory, self.labels, (record,)) for each, record in own]


@dataclass(frozen=True)
class Scoring:
    """A scorer with its cohort, which is all that a trial needs besides its two sides."""

    scorer: Scorer
    names: Mapping[str, str]  # the parts' names in the system's files, by their keys
    data: Dataset  # whose background is the cohort
    cohort: Memory = field(default_factory=dict)
    made: Mapping[str, Computation] = field(default_factory=dict)  # the parts that stages made

    @classmethod
    def load(cls, manifest: Manifest, plugins: Sequence[str]) -> Self:
        """Loads a system's scorer, and refuses it if its self-test gives another score now."""
        checked = {name: manifest.content(name) for name in manifest.files}
        tables, folder = from_npz(checked[ARRAYS]), manifest.folder
        modules = _plugin_modules(manifest, plugins)
        if manifest.format == 1:
            from .format_1 import products_of

            scorer = (made := products_of(manifest, tables, modules))[manifest.result]
            names = {key: f"kept-{number}" for number, key in enumerate(scorer.reach)}
        else:
            with unless_damaged(folder / MANIFEST, f"{COPY_AGAIN} Or else upgrade segvox."):
                parts = loaded_parts(manifest.parts, tables, folder)
                made = {stage: parts[n] for stage, n in manifest.made.items() if n in parts}
                scorer = made[manifest.result]
            names = {part.key: name for name, part in parts.items()}
        scoring = cls(scorer, names, manifest.dataset(), made=made)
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
            Voice((utterance,))
            for side in ("model", "test")
            for utterance, _ in located(signals[side], {"rate": SELF_TEST_RATE, "text": text}, side)
        )
        with suppress(InputError):
            return self.score(model, test)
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

    def score(self, model: Voice, test: Voice) -> float:
        pair = Pairs.every([model.group], [test.group])
        return self.scorer.score(self._work([model, test]), pair).item()

    def raw_scores(
        self, models: Sequence[Voice], tests: Sequence[Voice], rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Scores `models[rows[i]]` on `tests[columns[i]]`, before the recipe's `calibrate`."""
        pairs = Pairs([m.group for m in models], [t.group for t in tests], rows, columns)
        return uncalibrated(self.scorer).score(self._work([*models, *tests]), pairs)

    def final_scores(self, raw: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Gives the scores that the pipeline would, from raw ones and the sides' seconds."""
        return last.line(raw, seconds) if (last := last_calibration(self.scorer)) else raw

    def similarities(self, model: Voice, test: Voice) -> np.ndarray:
        pair = Pairs.every([model.group], [test.group])
        return similarities(uncalibrated(self.scorer), self._work([model, test]), pair)

    def essentials(self, side: Voice, *, as_test: bool = False, with_sums: bool = False) -> Memory:
        """Computes the values from which a model, or also a test, is scored without audio.

        The sums are what it takes to add more speech to the model later.
        """
        cache = NotingCache(side.item.cache)
        wanted = self._sums if with_sums else []
        for part in self.scorer.all_parts:
            if isinstance(part, PairScorer):
                wanted += [part.models, part.tests] if as_test else [part.models]
        for collection in wanted:
            Item(cache, side.group).get(collection)
        return cache.noted

    def joined(self, new: Voice, old: Voice) -> Voice:
        """One model of both. Raises InputError if that would take the old side's audio."""
        share = new.seconds / (old.seconds + new.seconds)
        quality = {
            name: share * value + (1 - share) * old.quality.get(name, value)
            for name, value in new.quality.items()
        }
        memory, labels = old.memory | new.memory, {**old.labels, **new.labels}
        group, audio = new.group + old.group, old.audio + new.audio
        for part in self._sums:
            memory[part.key, names_of(group)] = add_up(side.item[part] for side in (old, new))
        self.essentials(both := Voice(group, memory, labels, audio, old.name, quality))
        return both

    def speech_seconds(self, side: Voice) -> list[float]:
        """Measures the seconds of speech in each utterance, and refuses one that is unusable."""
        items = [Voice((each,), side.memory).item for each in side.group]
        if not (measure := self._speech_seconds):
            detector = shipped_detector()
            return [float(np.diff(item[detector]["stretches"]).sum()) for item in items]
        return [float(item[measure]["seconds"]) for item in items]

    def with_quality(self, side: Voice) -> Voice:
        return replace(side, quality={k: side.item[each] for k, each in self._measures.items()})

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

    def _work(self, sides: Sequence[Voice]) -> MemoryWork:
        memories = dict.fromkeys((each.name for each in self.data.background), self.cohort)
        return MemoryWork(_with_labels(self.data, sides), memories | _memories(sides))


def last_calibration(scorer: Scorer) -> Calibrated | None:
    """Finds what the recipe's last stage made, if that stage is `calibrate`."""
    match scorer:
        case (Calibrated() as last) | SelectedCohort(scorer=Calibrated() as last):
            return last


def uncalibrated(scorer: Scorer) -> Scorer:
    return last.raw if (last := last_calibration(scorer)) else scorer


def similarities(scorer: Scorer, work: Work, pairs: Pairs) -> np.ndarray:
    """(measures, trials): the least of the views' cosines, or else each raw score in the scorer.

    They show what a normalised score hides. Noise and echo make all vectors less alike, which
    normalising undoes for strangers too. And a codec that two recordings share makes them alike in
    some bands, where one voice does so in all.
    """
    scores = [part.score(work, pairs) for part in similarity_scorers(scorer)]
    if _joined_views(scorer):
        return np.min(scores, axis=0, keepdims=True)
    return np.reshape(scores, (len(scores), len(pairs)))


def similarity_scorers(scorer: Scorer) -> Sequence[TiledScorer]:
    views = [UnitVectors(source, None) for source in _joined_views(scorer)]
    cosines = [InnerProducts(view, view) for view in views]
    return cosines or [part for part in scorer.all_parts if isinstance(part, TiledScorer)]


def _joined_views(scorer: Scorer) -> tuple[Vectors, ...]:
    return next((part.sources for part in scorer.all_parts if isinstance(part, Concatenated)), ())


def _memories(sides: Iterable[Voice]) -> dict[str, Memory]:
    return {utterance.name: side.memory for side in sides for utterance in side.group}


def _with_labels(data: Dataset, sides: Sequence[Voice]) -> Dataset:
    """Adds the sides' labels to the columns by which the cohort is matched."""
    columns = {name: dict(cells) for name, cells in data.columns.items()}
    for name, cells in columns.items():
        cells |= {u.name: s.labels[name] for s in sides if name in s.labels for u in s.group}
    return replace(data, columns=columns) if columns else data


def _plugin_modules(manifest: Manifest, plugins: Sequence[str]) -> list[ModuleType]:
    """Loads the system's plugins. A folder is only data, so the user must name each one."""
    given = {sha256(Path(file).read_bytes()): file for file in plugins}
    for name, digest in manifest.plugins.items():
        if digest not in given:
            raise InputError(
                f"the system needs the code of the plugin {name}, exactly as it was in the run. "
                f"If you trust its copy, add --plugin {manifest.folder / 'plugins' / name}"
            )
    return [load(given[each], Path(given[each]).read_bytes()) for each in manifest.plugins.values()]
