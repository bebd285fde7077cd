"""Trials among known speakers, for a calibration: the background's, or a user's own."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..data.utterances import Group, Pairs
from ..items import Arrays

UNMATCHED_EVERY = 4  # one in so many of the pairs of unlike speakers is scored


class Side(NamedTuple):
    """A model or a test."""

    group: Group
    speaker: int
    kind: Hashable  # an impostor matches a speaker of the same kind, such as the same sex
    sessions: frozenset[str]


class TrialList(NamedTuple):
    pairs: Pairs
    speakers: np.ndarray  # (2, trials)
    matched: np.ndarray  # (trials,): whether its two sides are of one kind


def trials_among(
    models: Sequence[Side], tests: Sequence[Side] | None, *, with_unmatched: bool = False
) -> TrialList:
    """Each model meets each test of its kind, unless they are from one session of one speaker.

    Without `tests`, the models meet each other, once for each pair.
    """
    is_mutual, tests = tests is None, models if tests is None else tests
    numbers: dict[Hashable, int] = {}
    kinds = [[numbers.setdefault(s.kind, len(numbers)) for s in own] for own in (models, tests)]
    of_model, of_test = (np.array([s.speaker for s in own], int) for own in (models, tests))
    matched, is_target = np.equal.outer(*kinds), np.equal.outer(of_model, of_test)
    wanted = matched.copy()
    if with_unmatched:
        is_sampled = np.add.outer(np.arange(len(models)), np.arange(len(tests))) % UNMATCHED_EVERY
        wanted |= (is_sampled == 0) & ~is_target
    for row, column in np.argwhere(is_target).tolist():
        wanted[row, column] &= models[row].sessions.isdisjoint(tests[column].sessions)
    rows, columns = np.nonzero(np.triu(wanted) if is_mutual else wanted)
    pairs = Pairs([s.group for s in models], [s.group for s in tests], rows, columns)
    return TrialList(pairs, np.stack([of_model[rows], of_test[columns]]), matched[rows, columns])


@dataclass(frozen=True)
class ScoredTrials:
    """Each array has the trials along its last axis."""

    scores: np.ndarray
    speakers: np.ndarray  # (2, trials)
    matched: np.ndarray
    seconds: np.ndarray | None  # (2, trials), of speech

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if own[0] is None else np.concatenate(own, -1) for own in fields))  # pyright: ignore[reportArgumentType]

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        matched = arrays.get("matched", np.ones(len(arrays["scores"]), bool))
        return cls(arrays["scores"], arrays["speakers"], matched, arrays.get("seconds"))

    @property
    def is_target(self) -> np.ndarray:
        return self.speakers[0] == self.speakers[1]

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(None if a is None else a[..., chosen] for a in vars(self).values()))  # pyright: ignore[reportArgumentType]

    def usable(self) -> Self:
        """Without those of which a side could not be scored."""
        return self[~np.isnan(self.scores)]
