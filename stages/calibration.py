"""Calibration without labelled trials: the background's speakers are made to stand trial.

Half of those on trial are held out at a time. The compensation is learnt again without them, and
they leave the cohort. The background model is kept, since one speaker is little of its data.
"""

from copy import copy
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..cluster.errors import InputError
from ..cluster.keys import key_of
from ..cluster.packs import Arrays
from ..kernels.channels import Augmentation
from ..kernels.evaluation.fusion import Fusion, fit_fusion
from .copies import Copies, part_of
from .dataset import Dataset
from .items import Stored, Training
from .products import Scorer
from .sessions import relearnt, remarking
from .utterances import Group, Pairs, Utterance, singly
from .work import Work

FOLDS = 2
FEWEST_SPEAKERS = 2 * FOLDS
ENOUGH_SPEAKERS = 20  # with several recordings, so that no single one need be cut in two
MOST_SPEAKERS = 200
MOST_TESTS = 10  # of one speaker
SHORTEST_HALF = 2.0  # seconds

ANY_CHANNEL = Copies(Augmentation(), count=1, seconds=None, seed=0)
LABELS = ("session", "sex")


class UncalibratedError(InputError):
    """The background cannot calibrate a system."""


class Calibrated(Scorer):
    """`trained` holds "weights" and "offset", and the trials that they were fitted on: their raw
    "scores", "is_target", and the numbers of their "speakers" (2, trials).
    """

    raw: Scorer
    trained: Stored

    @property
    def calibrated(self) -> bool:
        return True

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        scores = self.raw.score(work, pairs)
        if not self.trained.address:
            return scores
        fusion = Fusion(self.trained.arrays["weights"], float(self.trained.arrays["offset"]))
        return fusion(scores[:, None])


class Candidate(NamedTuple):
    """A background speaker's speech, as a model and as tests."""

    speaker: str
    sex: str
    model: Group
    tests: Group


class HeldOutFit(Training):
    scorer: Scorer
    copies: Copies | None
    labels: str  # a hash of the background's sessions and sexes

    def train(self, work: Work) -> Arrays:
        candidates = _candidates(work.data, self.copies, may_cut=not self.scorer.depends_on_text)
        folds = [self._held_out(candidates, fold, work) for fold in range(FOLDS)]
        scores, speakers = (np.concatenate(each, axis=-1) for each in zip(*folds, strict=True))
        is_target = speakers[0] == speakers[1]
        if is_target.all() or len(np.unique(speakers[0, is_target])) < FEWEST_SPEAKERS:
            return remarking(
                f"calibration takes at least {FEWEST_SPEAKERS} background speakers with two "
                "recordings each, or with one and `copies` from an `augment` stage"
            )
        fusion = fit_fusion(scores[:, None], is_target)
        if fusion.weights[0] <= 0:
            return remarking("the system does not tell the held-out background speakers apart")
        trials = {"scores": scores, "is_target": is_target, "speakers": speakers}
        return {"weights": fusion.weights, "offset": np.array(fusion.offset), **trials}

    def _held_out(
        self, candidates: list[Candidate], fold: int, work: Work
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores of a fold's trials, and their speakers' places among the candidates."""
        held_out = candidates[fold::FOLDS]
        if len(held_out) < 2:
            return np.zeros(0), np.zeros((2, 0), int)
        pairs, owners = _trials(held_out)
        names, others = {each.speaker for each in held_out}, copy(work)
        speakers = {name: group for name, group in work.data.speakers.items() if name not in names}
        others.data = replace(work.data, speakers=speakers)
        scores = relearnt(self.scorer, others).score(others, pairs)
        places = fold + FOLDS * np.stack([pairs.rows, owners[pairs.columns]])
        return scores[~np.isnan(scores)], places[:, ~np.isnan(scores)]


def calibrate(work: Work, scorer: Scorer, copies: Copies | None = ANY_CHANNEL) -> Calibrated:
    """Raises UncalibratedError, with the reason, if the background cannot do it."""
    data = work.data
    labels = [[data.column(name, [each]) for each in data.background] for name in LABELS]
    trained = work.keep(HeldOutFit(scorer, copies, key_of(labels)))
    if trained.address and "remark" in trained.arrays:
        raise UncalibratedError(str(trained.arrays["remark"]))
    return Calibrated(scorer, trained)


def _candidates(data: Dataset, copies: Copies | None, *, may_cut: bool) -> list[Candidate]:
    """In order of sex, so that each fold has its share."""
    groups = {name: group for name, group in data.speakers.items() if len(group) > 1}
    if len(groups) < ENOUGH_SPEAKERS and copies and may_cut:
        for name, (utterance, *others) in data.speakers.items():
            if not others and (half := utterance.seconds / 2) >= SHORTEST_HALF:
                groups[name] = part_of(utterance, 0, half), part_of(utterance, half, half)
    chosen = [_divided(name, groups[name], data, copies) for name in sorted(groups, key=key_of)]
    return sorted(chosen[:MOST_SPEAKERS], key=lambda each: each.sex)


def _divided(speaker: str, group: Group, data: Dataset, copies: Copies | None) -> Candidate:
    """Tests come from other sessions than the model. Failing that, through other channels."""
    sessions: dict[str, list[Utterance]] = {}
    for each in group:
        sessions.setdefault(data.column("session", [each]) or each.path, []).append(each)
    if len(sessions) > 1:
        by_size = sorted(sessions.values(), key=len, reverse=True)
        middle = (len(by_size) + 1) // 2
        model, tests = [*chain(*by_size[:middle])], [*chain(*by_size[middle:])]
    else:
        middle = (len(group) + 1) // 2
        model = group[:middle]
        tests = [copies.copy(each, 0) if copies else each for each in group[middle:]]
    return Candidate(speaker, data.column("sex", group), tuple(model), tuple(tests[:MOST_TESTS]))


def _trials(candidates: list[Candidate]) -> tuple[Pairs, np.ndarray]:
    """Every model with every test of its sex, and the candidate that each test belongs to."""
    tests = singly([test for each in candidates for test in each.tests])
    owners = np.repeat(np.arange(len(candidates)), [len(each.tests) for each in candidates])
    sexes = np.array([each.sex for each in candidates])
    rows, columns = np.nonzero(sexes[:, None] == sexes[owners])
    return Pairs([each.model for each in candidates], tests, rows, columns), owners
