"""Calibration without labelled trials: the background's speakers are made to stand trial.

Half of those on trial are held out at a time: they leave the cohort, and the compensation is learnt
again without them. So is the background model, if it has few speakers and there is no cohort. With
one, what it remembers of its speakers is in the cohort's scores too, and is normalised away.
"""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...cluster.errors import InputError
from ...cluster.keys import key_of
from ...kernels.channels import Augmentation
from ...kernels.evaluation.fusion import fit_fusion
from ..data.dataset import Dataset
from ..data.utterances import Group, Pairs, Utterance, group_key, singly
from ..frontend.copies import Copies, part_of, seconds_to_cut
from ..frontend.detector import with_speech_marked
from ..items import Arrays, Training
from ..products import Scorer
from ..vectors.compensation import CompensationTraining, with_remark
from ..work import Work
from .retraining import retrained
from .scorers import Calibrated, Normalised

FOLDS = 2
FEWEST_SPEAKERS = 3 * FOLDS
ENOUGH_SPEAKERS = 12  # with several sessions, so that no others need give target trials
LARGE_BACKGROUND = 60  # speakers, of whom a background model remembers no single one
MOST_SPEAKERS = 200
MOST_TESTS = 16  # of one speaker
SHORTEST_TEST = 3.0  # seconds, of those that are made by cutting

ANY_CHANNEL = Copies(Augmentation(), count=2, seconds=None, seed=0)
TOO_FEW = (
    f"calibration takes at least {FEWEST_SPEAKERS} background speakers with two recordings each, "
    "or with one and `copies` from an `augment` stage"
)


class UncalibratedError(InputError):
    """The background cannot calibrate a system."""


class Candidate(NamedTuple):
    """A background speaker's speech, as models and as tests."""

    speaker: str
    sex: str
    models: list[Group]
    tests: Group
    is_target: bool  # if not, only an impostor to the others


class HeldOutFit(Training, tag="held_out_fit"):
    scorer: Scorer
    copies: Copies | None
    labels: str

    def train(self, work: Work) -> Arrays:
        groups = with_speech_marked([*work.data.speakers.values()], self.scorer, work)
        data = replace(work.data, speakers=dict(zip(work.data.speakers, groups, strict=True)))
        candidates = candidates_in(data, self.copies, may_cut=not self.scorer.depends_on_text)
        if sum(each.is_target for each in candidates) < FEWEST_SPEAKERS:
            return with_remark(TOO_FEW)
        folds = [self._held_out(candidates, fold, work) for fold in range(FOLDS)]
        scores, speakers = (np.concatenate(each, axis=-1) for each in zip(*folds, strict=True))
        is_target = speakers[0] == speakers[1]
        if is_target.all() or not is_target.any():
            return with_remark(TOO_FEW)
        fusion = fit_fusion(scores[:, None], is_target)
        if fusion.weights[0] <= 0:
            return with_remark("the system does not tell the held-out background speakers apart")
        trials = {"scores": scores, "is_target": is_target, "speakers": speakers}
        return {"weights": fusion.weights, "offset": np.array(fusion.offset), **trials}

    def _held_out(
        self, candidates: list[Candidate], fold: int, work: Work
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores of a fold's trials, and their speakers' places among the candidates."""
        held_out = candidates[fold::FOLDS]
        names = {each.speaker for each in held_out}
        speakers = {name: group for name, group in work.data.speakers.items() if name not in names}
        # What is of no use here is no bad file for that.
        others = work.on(replace(work.data, speakers=speakers), reports_problems=False)
        is_small = len(work.data.speakers) < LARGE_BACKGROUND
        kind = Training if is_small and not _normalisations(self.scorer) else CompensationTraining
        pairs, owners = _trials(held_out)
        scores = retrained(self.scorer, kind, others).score(others, pairs)
        return scores[~np.isnan(scores)], fold + FOLDS * owners[:, ~np.isnan(scores)]


def calibrate(work: Work, scorer: Scorer, copies: Copies | None = ANY_CHANNEL) -> Calibrated:
    """Raises UncalibratedError, with the reason, if the background cannot do it."""
    trained = work.keep(HeldOutFit(scorer, copies, _labels(work.data, scorer)))
    if "remark" in trained.arrays:
        raise UncalibratedError(str(trained.arrays["remark"]))
    return Calibrated(scorer, trained)


def candidates_in(data: Dataset, copies: Copies | None, *, may_cut: bool = True) -> list[Candidate]:
    """In order of sex, so that each fold has its share.

    Only real sessions show what the corpus's own channels cost. Without enough of them, a speaker's
    tests are simulated copies of the model's session, or at worst of the rest of its recording.
    """
    may_cut = may_cut and copies is not None  # so the corpus holds audio
    sessions = {
        name: _sessions(data.speakers[name], data) for name in sorted(data.speakers, key=key_of)
    }
    enough = sum(len(each) > 1 for each in sessions.values()) >= ENOUGH_SPEAKERS
    found = []
    for name, own in sessions.items():
        if len(own) > 1:
            model, tests = ((*chain(*own[first::2]),) for first in (0, 1))
            tests = (*chain(*((each, *_halves(each) * may_cut) for each in tests)),)
        else:
            (parts,) = own
            if len(parts) == 1 and may_cut and not enough:
                parts = _halves(*parts)
            middle = (len(parts) + 1) // 2
            model, tests = parts[:middle], parts[middle:]
            tests = copies.of(tests) if copies and not enough else tests
        if tests:
            is_target = len(own) > 1 or not enough
            models = [model, *[model[::2], model[1::2]] * (is_target and len(model) > 1)]
            sex = data.column("sex", data.speakers[name])
            found.append(Candidate(name, sex, models, tests[:MOST_TESTS], is_target))
    found.sort(key=lambda each: not each.is_target)
    return sorted(found[:MOST_SPEAKERS], key=lambda each: each.sex)


def _labels(data: Dataset, scorer: Scorer) -> str:
    """A hash of all that the fit reads of the background, beside its audio."""
    columns = sorted({"sex", *(each.by for each in _normalisations(scorer) if each.by)})
    cells = [[data.column(name, [each]) for each in data.background] for name in columns]
    sessions = {
        name: [group_key(session, with_text=False) for session in _sessions(group, data)]
        for name, group in data.speakers.items()
    }
    return key_of(cells, sessions)


def _normalisations(scorer: Scorer) -> list[Normalised]:
    return [part for part in scorer.all_parts if isinstance(part, Normalised)]


def _sessions(group: Group, data: Dataset) -> list[Group]:
    """The largest first. Where the corpus names no session, each file is one."""
    found: dict[str, Group] = {}
    for each in group:
        session = data.column("session", [each]) or each.path
        found[session] = (*found.get(session, ()), each)
    return sorted(found.values(), key=len, reverse=True)


def _halves(utterance: Utterance) -> Group:
    half = seconds_to_cut(utterance) / 2
    starts = (0, half) if half >= SHORTEST_TEST else ()
    return tuple(part_of(utterance, start, half) for start in starts)


def _trials(candidates: list[Candidate]) -> tuple[Pairs, np.ndarray]:
    """Models with the tests of their sex, and the candidates that each pair is from (2, trials)."""
    numbers = np.arange(len(candidates))
    of_model = numbers.repeat([len(each.models) for each in candidates])
    of_test = numbers.repeat([len(each.tests) for each in candidates])
    sexes = np.array([each.sex for each in candidates])
    wanted = sexes[:, None] == sexes
    np.fill_diagonal(wanted, [each.is_target for each in candidates])
    rows, columns = np.nonzero(wanted[of_model][:, of_test])
    models = [model for each in candidates for model in each.models]
    tests = singly([test for each in candidates for test in each.tests])
    return Pairs(models, tests, rows, columns), np.stack([of_model[rows], of_test[columns]])
