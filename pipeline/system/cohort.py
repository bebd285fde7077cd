"""Finding what a scorer reads of the background, which a system must carry as its cohort."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from .manifest import without_audio


class NotingWork(Work):
    """Scores nothing, but notes which of the background's values a scorer would read."""

    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self.read: dict[tuple[Collection[Any], Group], None] = {}

    def scores(self, scorer: PairScorer, pairs: Pairs) -> np.ndarray:
        for side, groups in ((scorer.models, pairs.models), (scorer.tests, pairs.tests)):
            self.read |= {(side, g): None for g in groups if self.data.background_speaker(g)}
        return np.arange(len(pairs), dtype=float)


@dataclass(frozen=True)
class NotingDataset(Dataset):
    asked: set[str] = field(default_factory=set)  # the columns that were looked at

    def column(self, name: str, group: Sequence[Any]) -> str:
        self.asked.add(name)
        return super().column(name, group)


def cohort_of(runner: Runner, scorer: Scorer) -> tuple[dict[str, Any], Memory]:
    """The manifest's fields on the background speakers that scoring reads, and their values."""
    data = runner.data
    read, columns = _reads(data, scorer)
    with stored_results(runner, scorer) as source:
        cache = NotingCache(source)
        for collection, group in read:
            Item(cache, group).get(collection)
    chosen = {data.background_speaker(group) for _, group in read}
    speakers = {speaker: group for speaker, group in data.speakers.items() if speaker in chosen}
    utterances = [each for group in speakers.values() for each in group]
    aliases = {each.name: str(number) for number, each in enumerate(utterances)}
    memory = {(key, tuple(aliases[n] for n in names)): v for (key, names), v in cache.noted.items()}
    return {
        "cohort": {
            speaker: [aliases[u.name] for u in group] for speaker, group in speakers.items()
        },
        "columns": {c: {aliases[u.name]: data.column(c, [u]) for u in utterances} for c in columns},
        "borrowed": data.background_is_enrolment,
    }, memory


def _reads(data: Dataset, scorer: Scorer) -> tuple[list[tuple[Collection[Any], Group]], list[str]]:
    """What a trial would read of the background, under any labels, and the columns it matches."""
    stranger = without_audio([secrets.token_hex(8)])
    noting = NotingDataset(data.speakers, data.trials, data.columns, data.background_is_enrolment)
    work = NotingWork(noting)
    scorer.score(work, Pairs.every([stranger], [stranger]))
    for column in (columns := sorted(noting.asked)):
        cells = {each.name: data.column(column, [each]) for each in data.background}
        for value in sorted({*cells.values()}):
            labelled = {**data.columns, column: {**cells, stranger[0].name: value}}
            work.data = replace(data, columns=labelled)
            scorer.score(work, Pairs.every([stranger], [stranger]))
    return [*work.read], columns


@contextmanager
def stored_results(runner: Runner, scorer: Scorer) -> Iterator[TaskCache]:
    with runner.index.store.reader() as reader:
        yield TaskCache(reader, {key: runner.index[key] for key in scorer.reach})
