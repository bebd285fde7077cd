"""The scorers of a trained system that normalise, fuse or calibrate other scorers."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from ...cluster.keys import added, key_of
from ...kernels.evaluation.calibration import Line
from ...kernels.evaluation.fusion import Fusion
from ..data.utterances import Group, Pairs
from ..items import Arrays, PairScorer, Stored
from ..products import Scorer
from ..work import Work
from .quality import SpeechSeconds

PAIRS_AT_ONCE = 4_000_000
SMALLEST_DEVIATION = 1e-12
Side = Literal["models", "tests"]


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
        sides = [(pairs.models, pairs.rows), (pairs.tests, pairs.columns)]
        (replaced, replaced_at), (kept, kept_at) = (
            sides if self.replaced == "models" else sides[::-1]
        )
        kinds = [work.data.column(self.by, group) if self.by else "" for group in replaced]
        names, kind_of = np.unique(kinds, return_inverse=True)
        for kind, name in enumerate(names):
            own = np.flatnonzero(kind_of[replaced_at] == kind) if len(names) > 1 else slice(None)
            places = kept_at[own]
            needed = np.flatnonzero(np.bincount(places))
            cohort = self._cohort(work, str(name))
            means, deviations = np.empty((2, len(kept)))
            groups = [kept[at] for at in needed.tolist()]
            means[needed], deviations[needed] = self._moments(work, cohort, groups)
            scores[own] -= means[places]  # in two steps, to save memory on long lists
            scores[own] /= deviations[places]
        return scores

    def _cohort(self, work: Work, kind: str) -> dict[str, Group]:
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

    def _moments(
        self, work: Work, cohort: dict[str, Group], groups: Sequence[Group]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each group's scores against the cohort."""
        members, places = [*cohort.values()], {speaker: at for at, speaker in enumerate(cohort)}
        moments = np.full((2, len(groups)), np.nan)
        step = max(1, PAIRS_AT_ONCE // len(members))
        for first in range(0, len(groups), step):
            some = groups[first : first + step]
            if self.replaced == "models":
                scores = self.raw.score(work, Pairs.every(members, some)).reshape(len(some), -1)
            else:
                scores = self.raw.score(work, Pairs.every(some, members)).reshape(-1, len(some)).T
            for row, group in enumerate(some):
                # Under ZT-norm the cohort is itself normalised, and nobody is their own impostor.
                if (place := places.get(work.data.background_speaker(group))) is not None:
                    scores[row, place] = np.nan
            moments[:, first : first + step] = _highest_moments(scores, self.top)
        return moments[0], np.maximum(moments[1], SMALLEST_DEVIATION)


@lru_cache(8)
def _by_lot(seed: int, speakers: tuple[str, ...]) -> list[str]:
    """By name, so that a smaller cohort is a part of a larger one."""
    return sorted(speakers, key=lambda speaker: key_of(seed, speaker))


def _highest_moments(scores: np.ndarray, top: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Of each row's `top` highest scores. NaNs are left out, and too few scores give NaN."""
    # One copy, changed in place: for a large corpus this is much of the client's own work.
    highest = np.array(scores if top is None else -np.sort(-scores)[:, :top], order="C")
    unknown = np.isnan(highest)
    counts = highest.shape[1] - np.count_nonzero(unknown, axis=1)
    counts = np.where(counts > 1, counts, np.nan)
    highest[unknown] = 0
    means = highest.sum(axis=1) / counts
    highest -= means[:, None]
    highest[unknown] = 0
    return means, np.sqrt(np.square(highest, out=highest).sum(axis=1) / counts)


class Mean(Scorer, tag="mean"):
    systems: tuple[Scorer, ...]

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        return np.mean([system.score(work, pairs) for system in self.systems], axis=0)


class Fused(Scorer, tag="fused"):
    systems: tuple[Scorer, ...]
    fusion: Fusion
    fitted: bool

    @property
    def calibrated(self) -> bool:
        return self.fitted

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        return self.fusion(scores_of(self.systems, work, pairs))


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


def normalised(
    raw: Scorer, method: str, size: int, min_size: int, top: int, by: str | None, seed: int
) -> Scorer:
    """The scorer that each `method` of the `normalise` stage stands for."""
    cohort = size, min_size, top if method == "as" else None, by and by.lower(), seed
    t_norm, z_norm = Normalised(raw, "models", *cohort), Normalised(raw, "tests", *cohort)
    if method == "zt":
        return Normalised(z_norm, "models", *cohort)
    return {"t": t_norm, "z": z_norm}.get(method) or Mean((t_norm, z_norm))
