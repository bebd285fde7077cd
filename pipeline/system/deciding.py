"""From a test and some models to a ratio and a decision for each.

A channel that both sides share makes strangers alike. Peers show how much: other enrolled speakers,
and the user's unlabelled recordings. With too few of them, a match must also pass the allowance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...cluster.errors import InputError
from ...kernels.evaluation.calibration import reliability
from ...kernels.evaluation.peers import corrected
from .answers import Match
from .calibration import Calibration, Rule
from .models import Voice
from .roster import shown
from .scoring import Scoring

ENOUGH_PEERS = 8
CURE = (
    f"Give the system {ENOUGH_PEERS} or more recordings of other people on the same line: "
    "`segvox calibrate SYSTEM --unlabelled FOLDER`."
)
SHARED_CHANNEL = "a line, room or noise that both recordings share could make a stranger as alike"


@dataclass(frozen=True)
class Question:
    """Is the test any of these models' speech?"""

    scoring: Scoring
    calibration: Calibration | None
    rule: Rule | None
    test: Voice
    models: Sequence[Voice]
    peers: Sequence[Voice]

    def matches(self) -> list[Match]:
        if not np.isfinite(self._raw).all():
            source = self.test.audio[0].source
            raise InputError(f"{source} has no score, since too few of the cohort have one.")
        return [self._checked_for_prompt(self._match(model), model) for model in self.models]

    @cached_property
    def _places(self) -> dict[Voice, int]:
        """The order stays the same from call to call, so that the cohort's scores are reused."""
        peers = {*self.peers}
        scored = [*(each for each in self.models if each not in peers), *self.peers]
        return {voice: place for place, voice in enumerate(scored)}

    @cached_property
    def _seconds(self) -> np.ndarray:
        return np.array([(each.seconds, self.test.seconds) for each in self._places]).T

    @cached_property
    def _raw(self) -> np.ndarray:
        return self.scoring.raw_scores(self.test.speech, [each.speech for each in self._places])

    @cached_property
    def _scores(self) -> np.ndarray:
        return self.scoring.final_scores(self._raw, self._seconds)

    @cached_property
    def _standard(self) -> np.ndarray:
        assert self.calibration
        return self.calibration.standardised(self._raw, self._scores, self._seconds)

    def _match(self, model: Voice) -> Match:
        place, calibration, rule = self._places[model], self.calibration, self.rule
        match = Match(model.name, float(self._scores[place]), None, False, None)
        if not (calibration and rule):
            return match
        peers = [each for each in self.peers if each is not model]
        if fault := self._fault(model, peers):
            return replace(match, reason=f"{fault}. {CURE}")
        standard = self._corrected(model, peers, calibration)
        log_ratio, bounded = calibration.log_ratio(standard, self._seconds[:, place])
        match = Match(
            model.name, match.score, log_ratio, bounded, rule.accepts(standard, log_ratio)
        )
        match = replace(match, standard_score=standard)
        if standard < self._standard[place]:
            match = replace(match, correction=f"the test's scores on {len(peers)} other voices")
        if log_ratio > 0 or match.accepted:
            return match if self._vouch_for(model, peers) else self._allowed(match, model)
        return match

    def _fault(self, model: Voice, peers: Sequence[Voice]) -> str | None:
        """Says which side lies outside all that the calibration and the peers cover."""
        coverage = self.calibration and self.calibration.coverage
        for voice, what in ((self.test, "the recording"), (model, "the enrolment")):
            fault = coverage and coverage.fault(voice.quality)
            if fault and not self._vouch_for(voice, peers):
                return f"{what} {fault}"
        return None

    def _vouch_for(self, voice: Voice, peers: Sequence[Voice]) -> bool:
        coverage = self.calibration and self.calibration.coverage
        if not coverage or len(peers) < ENOUGH_PEERS:
            return False
        return coverage.is_like(voice.quality, [each.quality for each in peers])

    def _corrected(self, model: Voice, peers: Sequence[Voice], calibration: Calibration) -> float:
        place, others = self._places[model], [self._places[each] for each in peers]
        if not calibration.unrelated:
            return float(self._standard[place])
        mean, deviation = calibration.unrelated
        scores, sides = (self._standard - mean) / deviation, reliability(self._seconds[0])
        lowered = corrected(scores[place], scores[others], sides[place] / sides[others])
        return float(self._standard[place] - deviation * (scores[place] - lowered))

    def _allowed(self, match: Match, model: Voice) -> Match:
        """The allowance takes a ratio down as far as 1, and an acceptance to no decision."""
        assert self.calibration and self.rule and match.log_likelihood_ratio is not None
        if not (allowance := self.calibration.allowance):
            return match
        at = [self._places[model]]
        scores = np.vstack(
            [self._raw[at], self.scoring.similarities(self.test.speech, model.speech)]
        )
        (cautious,) = allowance.log_ratios(scores, self._seconds[:, at]).tolist()
        if max(cautious, 0) < match.log_likelihood_ratio:
            how = [match.correction, "an allowance for a channel that both sides may share"]
            correction = ", and ".join(filter(None, how))
            log_ratio = max(cautious, 0.0)
            match = replace(
                match, log_likelihood_ratio=log_ratio, bounded=False, correction=correction
            )
        needed = self.rule.least_log_ratio
        if self.rule.false_alarms:
            needed = allowance.threshold(self.rule.false_alarms / self.rule.speakers)
        if match.accepted and cautious <= needed:
            return replace(match, accepted=None, reason=f"{SHARED_CHANNEL}. {CURE}")
        return match

    def _checked_for_prompt(self, match: Match, model: Voice) -> Match:
        """Wrong words are a rejection, whatever the voice."""
        if match.accepted is False or not self.scoring.scorer.depends_on_text:
            return match
        texts = [each.text for each in (*self.test.audio, *model.audio)]
        if not (wrong := self.scoring.misreading(self.test.speech, model.speech, texts)):
            return match
        place = f"in place of `{shown(wrong.expected)}`" if wrong.expected else "that it lacks"
        reason = f"the text was not said: there is a word like `{shown(wrong.heard)}` {place}."
        return replace(match, accepted=False, reason=reason)
