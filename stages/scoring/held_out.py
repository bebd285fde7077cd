"""The background's speakers, made to stand trial before a system that does not know them.

Half of those on trial are held out at a time: they leave the cohort, and the compensation is learnt
again without them. So is all the rest if the speakers are few, since a UBM then remembers each.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ...cluster.keys import key_of
from ..data.dataset import Dataset, is_named
from ..data.utterances import Group, Utterance, singly
from ..frontend.copies import Copies
from ..frontend.cuts import first_seconds, part_of, seconds_to_cut
from ..frontend.detector import with_speech_marked
from ..items import Training
from ..products import Scorer
from ..vectors.compensation import CompensationTraining
from ..work import Work
from .retraining import retrained
from .scorers import Normalised
from .trials import Side

FOLDS = 2
ENOUGH_SPEAKERS = 12  # with several sessions, so that no others need give target trials
LARGE_BACKGROUND = 60  # speakers, of whom a background model remembers no single one
MOST_SPEAKERS, MOST_OF_ALL_LENGTHS = 200, 120
MOST_TESTS = 16  # of one speaker
SHORTEST_TEST = 3.0  # seconds, of the halves of a recording
SHORT_MODEL, SHORT_TEST = 4.0, 1.7  # seconds, of the cuts that show what little speech does


class Candidate(NamedTuple):
    """A background speaker's speech, as models and as tests."""

    speaker: str
    sex: str
    models: list[Group]
    tests: list[Group]
    is_target: bool  # if not, only an impostor to the others

    def sides(self, number: int) -> tuple[list[Side], list[Side]]:
        """A mere impostor's models and tests count as one session, and so never meet."""
        own = frozenset({"tests" if self.is_target else "models"})
        models = [Side(each, number, self.sex, frozenset({"models"})) for each in self.models]
        return models, [Side(each, number, self.sex, own) for each in self.tests]


class Fold(NamedTuple):
    candidates: dict[int, Candidate]  # by their places among all
    scorer: Scorer  # as trained without them
    work: Work

    def sides(self) -> tuple[list[Side], list[Side]]:
        models, tests = zip(*(c.sides(n) for n, c in self.candidates.items()), strict=True)
        return [*chain(*models)], [*chain(*tests)]


def on_trial(work: Work, scorer: Scorer, copies: Copies | None, lengths: bool) -> list[Candidate]:
    groups = with_speech_marked([*work.data.speakers.values()], scorer, work)
    data = replace(work.data, speakers=dict(zip(work.data.speakers, groups, strict=True)))
    return candidates_in(data, copies, may_cut=not scorer.depends_on_text, lengths=lengths)


def folds(
    candidates: Sequence[Candidate], scorer: Scorer, work: Work, *, keeps_ubm: bool = False
) -> list[Fold]:
    is_small = len(work.data.speakers) < LARGE_BACKGROUND
    kind = Training if is_small and not keeps_ubm else CompensationTraining

    def fold(first: int) -> Fold:
        held_out = dict([*enumerate(candidates)][first::FOLDS])
        names = {each.speaker for each in held_out.values()}
        speakers = {name: group for name, group in work.data.speakers.items() if name not in names}
        # What is of no use here is no bad file for that.
        others = work.on(replace(work.data, speakers=speakers), reports_problems=False)
        return Fold(held_out, retrained(scorer, kind, others), others)

    return work.side_by_side(fold, range(FOLDS))


def candidates_in(
    data: Dataset, copies: Copies | None, *, may_cut: bool = True, lengths: bool = False
) -> list[Candidate]:
    """In order of sex, so that each fold has its share.

    Only real sessions show what the corpus's own channels cost. Without enough of them, a speaker's
    tests are simulated copies of the model's session, or at worst of the rest of its recording.
    With `lengths`, there are also sides with very little speech, and with all that there is.
    """
    may_cut = may_cut and copies is not None  # so the corpus holds audio
    names = sorted(filter(is_named, data.speakers), key=key_of)
    if lengths:  # those with the most recordings make models like real enrolments
        names.sort(key=lambda name: -len(data.speakers[name]))
    sessions = {name: sessions_of(data.speakers[name], data) for name in names}
    enough = sum(len(each) > 1 for each in sessions.values()) >= ENOUGH_SPEAKERS
    found = []
    for name, own in sessions.items():
        is_target, sex = len(own) > 1 or not enough, data.column("sex", data.speakers[name])
        model, tests = _divided(own, None if enough else copies, may_cut)
        models = [model]
        if is_target and len(model) > 1:
            models += [model[::2], model[1::2]]
        candidate = Candidate(name, sex, models, singly(tests[:MOST_TESTS]), is_target)
        if lengths:
            candidate = _of_all_lengths(candidate, own, may_cut)
        if candidate.tests:
            found.append(candidate)
    found.sort(key=lambda each: not each.is_target)
    most = MOST_OF_ALL_LENGTHS if lengths else MOST_SPEAKERS
    return sorted(found[:most], key=lambda each: each.sex)


def _divided(sessions: list[Group], copies: Copies | None, may_cut: bool) -> tuple[Group, Group]:
    """A speaker's speech for a model, and for tests. `copies` stand in for a second session."""
    if len(sessions) > 1:
        model, tests = ((*chain(*sessions[first::2]),) for first in (0, 1))
        if may_cut:
            tests = (*chain(*((each, *_halves(each)) for each in tests)),)
        return model, tests
    (parts,) = sessions
    if len(parts) == 1 and may_cut and copies:
        parts = _halves(*parts)
    middle = (len(parts) + 1) // 2
    return parts[:middle], copies.of(parts[middle:]) if copies else parts[middle:]


def _of_all_lengths(candidate: Candidate, sessions: list[Group], may_cut: bool) -> Candidate:
    whole, models, tests = (*chain(*sessions),), candidate.models, candidate.tests
    if not candidate.is_target:
        models, tests = [whole], [*singly(whole[:3]), whole]
    elif len(sessions) > 1:
        tests = [*tests, (*chain(*sessions[1::2]),)]
    if may_cut and tests:
        models = [*models, first_seconds(models[0], SHORT_MODEL)]
        uncopied = [each for each in tests if not each[0].effect]
        tests = tests + [first_seconds(each, SHORT_TEST) for each in uncopied[:6:3]]
    return candidate._replace(models=[*dict.fromkeys(models)], tests=[*dict.fromkeys(tests)])


def normalisations(scorer: Scorer) -> list[Normalised]:
    return [part for part in scorer.all_parts if isinstance(part, Normalised)]


def sessions_of(group: Group, data: Dataset) -> list[Group]:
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
