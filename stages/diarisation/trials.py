"""Scores trials whose recordings hold several voices, as the corpus's column `voices` says."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from toolz import groupby

from ...cluster.errors import InputError
from ..data.utterances import Group, Pairs, Utterance, singly
from ..frontend.read_features import ReadyMade
from ..products import Scorer
from ..scoring.fuse import CrossValidated
from ..scoring.read_scores import Listed
from ..vectors.read_vectors import Embeddings
from ..work import Work
from .choosing import among, shared_voices
from .turns import NO_TEXT, VoiceTurns, long_enough, voice_of

COLUMN, MANY = "voices", "many"

Choices = list[list[Utterance]]  # for each of a group's recordings, its voices


def by_voice(scorer: Scorer, work: Work) -> Scorer:
    """The scorer as it scores the run's trials: itself, unless some have several voices."""
    if COLUMN not in work.data.columns:
        return scorer
    if isinstance(scorer, CrossValidated):
        return replace(scorer, systems=tuple(by_voice(each, work) for each in scorer.systems))
    if any(isinstance(part, Listed | Embeddings | ReadyMade) for part in scorer.all_parts):
        work.remark("it reads no audio, so recordings with several voices are scored whole")
        return scorer
    return BestVoice(scorer)


class BestVoice(Scorer, tag="best_voice"):
    """Scores a test by its best voice, and makes a model of the voice that its recordings share."""

    raw: Scorer

    @property
    def calibrated(self) -> bool:
        return self.raw.calibrated

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        voices = self._voices(work, [*chain(*pairs.models, *pairs.tests)])
        if not voices:
            return self._raw_scores(work, pairs)
        of_models, of_tests = (
            [[own for u in group if (own := voices.get(u.name, [u]))] for group in side]
            for side in (pairs.models, pairs.tests)
        )
        models = [
            chosen or whole
            for chosen, whole in zip(self._shared(work, of_models), pairs.models, strict=True)
        ]
        candidates = [
            singly([*chain(*choices)])
            if choices and any(u.name in voices for u in test)
            else [test]
            for test, choices in zip(pairs.tests, of_tests, strict=True)
        ]
        sizes = np.array([*map(len, candidates)])
        counts = sizes[pairs.columns]  # of each trial's voices
        firsts = counts.cumsum() - counts
        shifts = (sizes.cumsum() - sizes)[pairs.columns] - firsts
        columns = np.arange(counts.sum()) + shifts.repeat(counts)
        every = Pairs(models, [*chain(*candidates)], pairs.rows.repeat(counts), columns)
        return among(np.fmax.reduceat(self._raw_scores(work, every), firsts), counts, self.raw)

    def _raw_scores(self, work: Work, pairs: Pairs) -> np.ndarray:
        work.score_together(self.raw.requests(work, pairs))
        return self.raw.score(work, pairs)

    def _voices(self, work: Work, utterances: Sequence[Utterance]) -> dict[str, list[Utterance]]:
        """The voices of each utterance that may have several, by its name."""
        voices = {}
        distinct = {each.name: each for each in utterances}.values()
        for cell, alike in groupby(lambda u: work.data.column(COLUMN, [u]), distinct).items():
            if not cell:
                continue
            if self.raw.depends_on_text:
                raise InputError(f"{NO_TEXT}, such as {alike[0].name}. Empty the column {COLUMN}.")
            turns = VoiceTurns.of(self.raw, None if cell == MANY else int(cell))
            for each, found in zip(alike, work.values(turns, singly(alike)), strict=True):
                own = long_enough(found) if found else {}
                voices[each.name] = [voice_of(each, times) for times in own.values()]
        return voices

    def _shared(self, work: Work, models: Sequence[Choices]) -> list[Group]:
        """The voice that each model's recordings share."""
        chosen = [tuple(own[0] for own in choices) for choices in models]
        doubtful = [at for at, choices in enumerate(models) if any(len(own) > 1 for own in choices)]
        if not doubtful:
            return chosen
        for at in doubtful:
            if len(models[at]) == 1:
                raise InputError(
                    f"{models[at][0][0].name} has several voices and is a model's only usable "
                    "recording, so nothing tells which is meant. Add another, or give its span."
                )
        voices = [[*chain(*models[at])] for at in doubtful]
        sizes = np.array([*map(len, voices)])
        blocks = zip(sizes, sizes.cumsum() - sizes, strict=True)
        rows, columns = np.hstack([np.indices((n, n)).reshape(2, -1) + at for n, at in blocks])
        groups = singly([*chain(*voices)])
        scores = self.raw.score(work, Pairs(groups, groups, rows, columns))
        tables = np.split(scores, (sizes**2).cumsum()[:-1])
        for at, own, table in zip(doubtful, voices, tables, strict=True):
            (best, _), *_ = shared_voices(table.reshape(len(own), -1), [*map(len, models[at])])
            chosen[at] = tuple(own[each] for each in best)
        return chosen
