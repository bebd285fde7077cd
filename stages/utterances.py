"""What tasks know of the corpus: where each utterance's audio is, but not who speaks."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..cluster.keys import digest, key_of


class Effect(Protocol):
    """Makes another utterance out of one. Its fields go into the fingerprint."""

    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]: ...


class Utterance(NamedTuple):
    name: str
    fingerprint: str  # of the file's content, the channel, the span and the effect
    path: str
    channel: int = 0
    start: float | None = None
    end: float | None = None
    seconds: float = 0.0
    text: str = ""
    effect: Effect | None = None

    def chunks(self, rate: int) -> Iterator[np.ndarray]:
        from .audio import read_chunks

        span = {"start": self.start, "end": self.end}
        chunks = read_chunks(self.path, rate=rate, channel=self.channel, **span)
        return self.effect(chunks, rate) if self.effect else chunks

    def altered(self, effect: Effect) -> Self:
        return self._replace(effect=effect, fingerprint=key_of(self.fingerprint, effect))


Group = tuple[Utterance, ...]  # what a model is made from, or what one test holds


def group_key(group: Sequence[Utterance], *, with_text: bool) -> str:
    """Names are left out: the same audio has the same results in any corpus."""
    if with_text:
        return digest("\0".join(f"{each.fingerprint} {each.text}" for each in group).encode())
    if len(group) == 1:
        return group[0].fingerprint
    return digest(" ".join(each.fingerprint for each in group).encode())


def singly(utterances: Sequence[Utterance]) -> list[Group]:
    return [(utterance,) for utterance in utterances]


class Pairs:
    """What is to be scored: `models[rows[i]]` on `tests[columns[i]]`."""

    is_complete = False  # whether each test meets all the models, in their order

    def __init__(
        self, models: Sequence[Group], tests: Sequence[Group], rows: np.ndarray, columns: np.ndarray
    ) -> None:
        self.models, self.tests, self.rows, self.columns = models, tests, rows, columns

    @classmethod
    def every(cls, models: Sequence[Group], tests: Sequence[Group]) -> Self:
        """All pairs, so that their scores reshape to (tests, models)."""
        rows = np.tile(np.arange(len(models), dtype=np.int32), len(tests))
        columns = np.repeat(np.arange(len(tests), dtype=np.int32), len(models))
        pairs = cls(models, tests, rows, columns)
        pairs.is_complete = True
        return pairs

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many pairs each test is in."""
        if self.is_complete:
            return np.full(len(self.tests), len(self.models))
        return np.bincount(self.columns, minlength=len(self.tests))

    @cached_property
    def by_test(self) -> list[np.ndarray]:
        """The indices of each test's pairs."""
        order = np.argsort(self.columns, kind="stable")
        return [order[start:end] for start, end in pairwise([0, *np.cumsum(self.counts).tolist()])]

    def rows_of(self, columns: Sequence[int]) -> np.ndarray:
        """The models that any of these tests meet."""
        needed = np.full(len(self.models), self.is_complete and len(columns) > 0)
        for column in () if self.is_complete else columns:
            needed[self.rows[self.by_test[column]]] = True
        return np.flatnonzero(needed)
