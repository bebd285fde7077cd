"""The scorers of a trained system that normalise, fuse or calibrate other scorers."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from ...cluster.keys import added, key_of
from ...kernels.evaluation.calibration import Line
from ...kernels.evaluation.fusion import Fusion
from ...kernels.long_arrays import parts
from ..data.utterances import Group, Pairs
from ..items import Arrays, PairScorer, ScoreRequest, Stored
from ..products import Scorer
from ..work import Work
from .quality import SpeechSeconds

PAIRS_AT_ONCE = 4_000_000
SCORES_IN_CACHE = 1 << 16
SMALLEST_DEVIATION = 1e-12
Side = Literal["models", "tests"]
Cohort = dict[str, Group]  # by speaker
Batch = tuple[np.ndarray, list[Group]]  # some of a side's groups, after their indices


class Normalised(Scorer, tag="normalised"):
    """T-norm puts a cohort in place of a trial's model; Z-norm, in place of its test."""

    raw: Scorer
    replaced: Side
    size: int
    min_size: int
    top: int | None
    by: str | None
    seed: int

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        scores = self.raw.score(work, pairs)
        fixed, fixed_at = self._fixed_side(pairs)
        for own, cohort, batches in self._cohorts(work, pairs):
            means, deviations = np.empty((2, len(fixed)))
            for places, groups in batches:
                means[places], deviations[places] = self._moments(work, cohort, groups, pairs)
            for some in parts(len(pairs)) if own is None else (own[p] for p in parts(len(own))):
                places = fixed_at[some].astype(int)
                scores[some] = (scores[some] - means[places]) / deviations[places]
        return scores

    def requests(self, work: Work, pairs: Pairs) -> Iterator[ScoreRequest]:
        yield from self.raw.requests(work, pairs)
        for _, cohort, batches in self._cohorts(work, pairs):
            for _, groups in batches:
                yield from self.raw.requests(work, self._against(cohort, groups, pairs))

    def _fixed_side(self, pairs: Pairs) -> tuple[Sequence[Group], np.ndarray]:
        if self.replaced == "models":
            return pairs.tests, pairs.columns
        return pairs.models, pairs.rows

    def _cohorts(self, work: Work, pairs: Pairs) -> Iterator[tuple[Any, Cohort, list[Batch]]]:
        """Yields each cohort with the pairs that it normalises, and the groups that it meets."""
        fixed, fixed_at = self._fixed_side(pairs)
        for kind, own in self._kinds(work, pairs):
            cohort = self._cohort(work, kind)
            is_needed = np.zeros(len(fixed), bool)
            is_needed[fixed_at if own is None else fixed_at[own]] = True
            needed, step = np.flatnonzero(is_needed), max(1, PAIRS_AT_ONCE // len(cohort))
            batches = np.split(needed, range(step, len(needed), step))
            yield own, cohort, [(some, [fixed[at] for at in some.tolist()]) for some in batches]

    def _kinds(self, work: Work, pairs: Pairs) -> Iterator[tuple[str, Any]]:
        """Yields each value that the replaced side has in the column `by`, with its pairs.

        None stands for all of the pairs.
        """
        if not self.by:
            yield "", None
            return
        is_t_norm = self.replaced == "models"
        groups, at = (pairs.models, pairs.rows) if is_t_norm else (pairs.tests, pairs.columns)
        kinds = [work.data.column(self.by, group) for group in groups]
        names, kind_of = np.unique(kinds, return_inverse=True)
        for kind, name in enumerate(names):
            if len(own := np.flatnonzero((kind_of == kind)[at])):
                yield str(name), own

    def _cohort(self, work: Work, kind: str) -> Cohort:
        """By speaker: all of their speech as a model, or one utterance as a test."""
        members = {}
        for speaker in _by_lot(self.seed, tuple(work.data.speakers)):
            group = work.data.speakers[speaker]
            if kind:
                group = tuple(u for u in group if work.data.column(self.by or "", [u]) == kind)
            if group and len(members) < self.size:
                members[speaker] = group if self.replaced == "models" else group[:1]
        if kind and len(members) < self.min_size:
            work.remark(
                f"only {len(members)} of the cohort have {self.by} {kind}, so all were used"
            )
            return self._cohort(work, "")
        return members

    def _against(self, cohort: Cohort, groups: Sequence[Group], trials: Pairs) -> Pairs:
        if self.replaced == "models":
            return Pairs.every([*cohort.values()], groups, beside=trials)
        return Pairs.every(groups, [*cohort.values()], beside=trials)

    def _moments(
        self, work: Work, cohort: Cohort, groups: Sequence[Group], trials: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each group's scores against the cohort."""
        pairs = self._against(cohort, groups, trials)
        scores = self.raw.score(work, pairs).reshape(len(pairs.tests), -1)
        scores = scores if self.replaced == "models" else scores.T
        places = {speaker: at for at, speaker in enumerate(cohort)}
        for row, speaker in work.data.background_speakers(groups).items():
            if speaker in places:  # under ZT-norm, and nobody is their own impostor
                scores[row, places[speaker]] = np.nan
        step = max(SCORES_IN_CACHE // len(cohort), 1)
        blocks = (scores[first : first + step] for first in range(0, len(scores), step))
        means, deviations = np.hstack([_highest_moments(each, self.top) for each in blocks])
        return means, np.maximum(deviations, SMALLEST_DEVIATION)


@lru_cache(8)
def _by_lot(seed: int, speakers: tuple[str, ...]) -> list[str]:
    """By name, so that a smaller cohort is a part of a larger one."""
    return sorted(speakers, key=lambda speaker: key_of(seed, speaker))


def _highest_moments(scores: np.ndarray, top: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Of each row's `top` highest scores. NaNs are left out, and too few scores give NaN."""
    # One copy, changed in place: for a large corpus this is much of the client's own work.
    highest = np.array(scores if top is None else -np.sort(-scores)[:, :top], order="C")
    counts = np.full(len(highest), float(highest.shape[1]))
    sums, unknown = highest.sum(axis=1), None
    if np.isnan(sums).any():
        highest[unknown := np.isnan(highest)] = 0
        counts, sums = counts - np.count_nonzero(unknown, axis=1), highest.sum(axis=1)
    counts[counts < 2] = np.nan
    highest -= (means := sums / counts)[:, None]
    if unknown is not None:
        highest[unknown] = 0
    return means, np.sqrt(np.square(highest, out=highest).sum(axis=1) / counts)


class Mean(Scorer, tag="mean"):
    systems: tuple[Scorer, ...]

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        first, *others = self.systems
        total = first.score(work, pairs)
        for system in others:  # in place, since a list may be long
            total += system.score(work, pairs)
        total /= len(self.systems)
        return total

    def requests(self, work: Work, pairs: Pairs) -> Iterator[ScoreRequest]:
        return requests_of(self.systems, work, pairs)


class Fused(Scorer, tag="fused"):
    systems: tuple[Scorer, ...]
    fusion: Fusion
    fitted: bool

    @property
    def calibrated(self) -> bool:
        return self.fitted

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        return self.fusion(scores_of(self.systems, work, pairs))

    def requests(self, work: Work, pairs: Pairs) -> Iterator[ScoreRequest]:
        return requests_of(self.systems, work, pairs)


def requests_of(
    systems: Sequence[Scorer], work: Work, pairs: Pairs, sides: Sequence[PairScorer] = ()
) -> Iterator[ScoreRequest]:
    """Lists those of several systems, and of the measures of the pairs' `sides`."""
    for system in systems:
        yield from system.requests(work, pairs)
    yield from ((side, pairs) for side in sides)


def scores_of(systems: Sequence[Scorer], work: Work, pairs: Pairs) -> np.ndarray:
    return np.column_stack([system.score(work, pairs) for system in systems])


class SideSeconds(PairScorer, tag="side_seconds"):
    """Gives each pair the seconds of speech on one of its sides."""

    side: Side

    def weight(self, test: Group) -> float:
        return 0.0

    def gather(self, values: list[Arrays]) -> np.ndarray:
        return np.array([each["seconds"] for each in values])

    def compare(
        self, models: np.ndarray, tests: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        return models[rows] if self.side == "models" else tests[columns]


def side_seconds(scorer: Scorer) -> tuple[SideSeconds, ...]:
    """The measures of a trial's model and test, or none if the scorer reads no frames."""
    if seconds := SpeechSeconds.of(scorer):
        return SideSeconds(seconds, seconds, "models"), SideSeconds(seconds, seconds, "tests")
    return ()


def seconds_of_sides(sides: Sequence[SideSeconds], work: Work, pairs: Pairs) -> np.ndarray | None:
    return np.stack([work.scores(side, pairs) for side in sides]) if sides else None


class Calibrated(Scorer, tag="calibrated"):
    """`trained` holds a `Line`, and the trials that it was fitted on."""

    raw: Scorer
    trained: Stored
    lengths: tuple[SideSeconds, ...] = added(())

    @property
    def calibrated(self) -> bool:
        return True

    @cached_property
    def line(self) -> Line:
        return Line.from_arrays(self.trained.arrays)

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        return self.line(self.raw.score(work, pairs), seconds_of_sides(self.lengths, work, pairs))

    def requests(self, work: Work, pairs: Pairs) -> Iterator[ScoreRequest]:
        return requests_of([self.raw], work, pairs, self.lengths)


def normalised(
    raw: Scorer, method: str, size: int, min_size: int, top: int, by: str | None, seed: int
) -> Scorer:
    """The scorer that each `method` of the `normalise` stage stands for."""
    cohort = size, min_size, top if method == "as" else None, by and by.lower(), seed
    t_norm, z_norm = Normalised(raw, "models", *cohort), Normalised(raw, "tests", *cohort)
    if method == "zt":
        return Normalised(z_norm, "models", *cohort)
    return {"t": t_norm, "z": z_norm}.get(method) or Mean((t_norm, z_norm))
