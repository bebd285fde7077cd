"""Finding what a scorer reads of the background, which a system must carry as its cohort.

No scorer declares that. So it is asked to score a made-up trial, with work that only takes notes.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs
from ...stages.engine.cache import TaskCache
from ...stages.engine.memory_work import Memory, NotingCache
from ...stages.items import Collection, Item, PairScorer
from ...stages.products import Scorer
from ...stages.work import Work
from ..graph.runner import Runner
from .loading import without_audio


class NotingWork(Work):
    """Scores nothing, but notes which of the background's values a scorer would read."""

    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self.reads: dict[tuple[Collection[Any], Group], None] = {}  # a set that keeps its order

    def scores(self, scorer: PairScorer, pairs: Pairs) -> np.ndarray:
        for side, groups in ((scorer.models, pairs.models), (scorer.tests, pairs.tests)):
            self.reads |= {(side, g): None for g in groups if self.data.background_speaker(g)}
        return np.arange(len(pairs), dtype=float)  # they vary, so that a scorer can normalise them


@dataclass(frozen=True)
class NotingDataset(Dataset):
    """Notes which columns a scorer looks at, as it does to match a cohort by sex or handset."""

    asked: set[str] = field(default_factory=set)

    def column(self, name: str, group: Sequence[Any]) -> str:
        self.asked.add(name)
        return super().column(name, group)


def cohort_of(runner: Runner, scorer: Scorer) -> tuple[Dataset, Memory]:
    """Gives the background speakers that scoring reads, and the values that it reads of them.

    Their utterances lose their audio, and get numbers in place of their names.
    """
    data = runner.data
    reads, columns = _reads(data, scorer)
    with runner.index.store.reader() as reader:
        cache = NotingCache(TaskCache(reader, {key: runner.index[key] for key in scorer.reach}))
        for collection, group in reads:
            Item(cache, group).get(collection)
    chosen = {data.background_speaker(group) for _, group in reads}
    speakers = {speaker: group for speaker, group in data.speakers.items() if speaker in chosen}
    utterances = [each for group in speakers.values() for each in group]
    number = {each.name: str(at) for at, each in enumerate(utterances)}
    cohort = Dataset(
        {name: without_audio(number[u.name] for u in group) for name, group in speakers.items()},
        Pairs.every([], []),
        {name: {number[u.name]: data.column(name, [u]) for u in utterances} for name in columns},
        data.background_is_enrolment,
    )
    values = cache.noted.items()
    return cohort, {(key, tuple(number[n] for n in names)): each for (key, names), each in values}


def _reads(data: Dataset, scorer: Scorer) -> tuple[list[tuple[Collection[Any], Group]], list[str]]:
    """Finds what a trial reads of the background under any labels, and the columns it matches."""
    stranger = without_audio([secrets.token_hex(8)])
    trial = Pairs.every([stranger], [stranger])
    noting = NotingDataset(data.speakers, data.trials, data.columns, data.background_is_enrolment)
    work = NotingWork(noting)
    scorer.score(work, trial)
    columns = sorted(noting.asked)
    for column in columns:
        cells = {each.name: data.column(column, [each]) for each in data.background}
        for value in sorted({*cells.values()}):
            labelled = {**data.columns, column: {**cells, stranger[0].name: value}}
            work.data = replace(data, columns=labelled)
            scorer.score(work, trial)
    return [*work.reads], columns
