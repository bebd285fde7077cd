"""From a caller's audio and some models to a ratio and a decision for each.

A channel that both sides share makes strangers alike. Peers show how much: other enrolled speakers,
and the user's unlabelled recordings. With too few of them, a match must also pass the allowance.
"""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from ...cluster.errors import InputError
from ...kernels.evaluation.calibration import reliability
from ...kernels.evaluation.metrics import Costs
from ...kernels.evaluation.peers import corrected
from ..results.costs import parse_costs
from .answers import Match
from .calibration import CALIBRATE, Allowance, Calibration, Coverage, Rule
from .loading import Manifest
from .recordings import Audio, AudioOptions, AudioRecord, located, refuse_repeats
from .roster import SPEAKERS, UNLABELLED, LoadedModels, shown
from .scoring import Scoring, Voice

Rules = Callable[[int], Rule | None]  # by the number of voices in a test

FEWEST_SECONDS = 0.5  # of speech, in a voice that is judged
ENOUGH_SECONDS = 1.0  # between FEWEST_SECONDS and this, the calibration says what is too little
MUCH_LESS = 1 / 3  # of the speech in the calibration's recordings
ENOUGH_PEERS = 8
UNCALIBRATED = "the system has no calibration, so it gives scores but no ratios or decisions."
CURE = (
    f"Give the system {ENOUGH_PEERS} or more recordings of other people on the same line: "
    "`segvox calibrate SYSTEM --unlabelled FOLDER`."
)
ALLOWANCE = "an allowance for a channel that both sides may share"
SHARED_CHANNEL = "a line, room or noise that both recordings share could make a stranger as alike"


@dataclass(frozen=True)
class Decider:
    """A loaded system: its scorer, the voices that it holds, and the calibration to decide by."""

    scoring: Scoring
    enrolled: LoadedModels
    unlabelled: LoadedModels
    calibration: Calibration | None = None

    @classmethod
    def load(cls, manifest: Manifest, plugins: Sequence[str]) -> Self:
        scoring = Scoring.load(manifest, plugins)
        enrolled, unlabelled = (LoadedModels(manifest, n, scoring) for n in (SPEAKERS, UNLABELLED))
        return cls(scoring, enrolled, unlabelled)

    def voice(
        self, name: str, audio: Audio, options: AudioOptions, labels: Mapping[str, str] | None
    ) -> Voice:
        """Makes the audio one side of a trial, and refuses it if it has too little speech."""
        labels, found = self._checked(labels), located(audio, options, f"{secrets.token_hex(8)} ")
        if self.scoring.scorer.depends_on_text and options.get("text") is None:
            raise InputError("this system must know what is said in each utterance. Give --text.")
        voice = Voice(tuple(each.cached() for each, _ in found), labels=labels, name=name)
        lengths = zip(found, self.scoring.speech_seconds(voice), strict=True)
        voice = replace(voice, audio=tuple(AudioRecord.of(*each, own) for each, own in lengths))
        refuse_repeats(voice.audio)
        short = self.calibration.speech_seconds[0] if self.calibration else 0.0
        if voice.seconds < (least := min(max(MUCH_LESS * short, FEWEST_SECONDS), ENOUGH_SECONDS)):
            raise InputError(
                f"{voice.audio[0].source}: {voice.seconds:.2f} s of speech is too little to judge "
                f"a voice by. Give at least {least:.2f} s, and better much more."
            )
        return self.scoring.with_quality(voice)

    def _checked(self, labels: Mapping[str, str] | None) -> dict[str, str]:
        labels = {column.lower(): value for column, value in (labels or {}).items()}
        for column, value in labels.items():
            known = sorted({*self.scoring.data.columns.get(column, {}).values()} - {""})
            if value not in known:
                hint = f"Choose from: {', '.join(known)}." if known else "Leave the label out."
                raise InputError(f"the system has no cohort whose {column} is {value}. {hint}")
        return labels

    def rules(self, rate: float | None, costs: str | Costs | None, n_models: int) -> Rules:
        """Gives the rule for a test of so many voices, and at once refuses one that cannot be."""
        if rate is not None and costs is not None:
            raise InputError("decide by --false-alarms or by --costs, not by both.")
        if not (calibration := self.calibration) and (rate, costs) != (None, None):
            raise InputError(f"{UNCALIBRATED} {CALIBRATE}")
        costs = parse_costs(costs) if isinstance(costs, str) else costs

        @cache
        def rule(n_voices: int) -> Rule | None:
            if calibration and costs:
                return calibration.at_costs(costs, n_models * n_voices)
            return calibration and calibration.at_rate(rate, n_models * n_voices)

        rule(1)
        return rule

    def peers(self, *, enrolled: bool = True) -> list[Voice]:
        if not (self.calibration and self.calibration.unrelated):
            return []
        return (self.enrolled.peers() if enrolled else []) + self.unlabelled.peers()

    def trials(
        self, models: Sequence[Voice], tests: Sequence[Voice]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gives each model's raw score on each test, in a row, and their sides' seconds (2, P)."""
        rows, columns = np.indices((len(models), len(tests))).reshape(2, -1)
        seconds = [(model.seconds, test.seconds) for model in models for test in tests]
        return self.scoring.raw_scores(models, tests, rows, columns), np.array(seconds).T

    def calibrated(self, raw: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gives trials' standard scores and their unbounded log ratios."""
        assert self.calibration
        if not self.calibration.is_of_raw_scores:
            raw = self.scoring.final_scores(raw, seconds)
        standard = self.calibration.line.standardised(raw, seconds)
        return standard, self.calibration.line.of_standard(standard, seconds)

    def warnings(self, test: Voice, models: Sequence[Voice]) -> Iterator[str]:
        if not (calibration := self.calibration):
            yield f"{UNCALIBRATED} {CALIBRATE}"
        elif not calibration.lengths and test.seconds < MUCH_LESS * calibration.speech_seconds[1]:
            yield (
                f"the calibration's recordings had about {calibration.speech_seconds[1]:.0f} s of "
                "speech. With so much less, errors are more common than stated."
            )
        for model in models:
            if any(one.overlaps(other) for one in test.audio for other in model.audio):
                yield f"{shown(model.name)} was enrolled from this very audio."
        if any(each.text for each in test.audio) and not self.scoring.scorer.depends_on_text:
            yield "this system makes no use of the text."
        for column in self.scoring.data.columns:
            if any(column not in each.labels for each in (test, *models)):
                yield f"a cohort is matched by {column} only with --label, at enrolment and now."


class Question:
    """Is the test any of these models' speech? Making one scores the test."""

    def __init__(
        self, decider: Decider, test: Voice, models: Sequence[Voice], peers: Sequence[Voice]
    ) -> None:
        self._scoring, self._calibration = decider.scoring, decider.calibration
        self._test, self._models, self._peers = test, models, peers
        # The order stays the same from call to call, so that the cohort's scores are reused.
        among_peers = {*peers}
        scored = [*(each for each in models if each not in among_peers), *peers]
        self._places = {voice: place for place, voice in enumerate(scored)}
        self._raw, self._seconds = decider.trials(scored, [test])
        if not np.isfinite(self._raw).all():
            source = test.audio[0].source
            raise InputError(f"{source} has no score, since too few of the cohort have one.")
        self._scores = self._scoring.final_scores(self._raw, self._seconds)
        if self._calibration:
            self._standard, _ = decider.calibrated(self._raw, self._seconds)

    def matches(self, rule: Rule | None) -> list[Match]:
        return [self._checked_for_prompt(self._match(each, rule), each) for each in self._models]

    def _match(self, model: Voice, rule: Rule | None) -> Match:
        place, calibration = self._places[model], self._calibration
        match = Match(model.name, float(self._scores[place]), None, False, None)
        if not (calibration and rule):
            return match
        peers, coverage = [each for each in self._peers if each is not model], calibration.coverage
        for voice, what in ((self._test, "the recording"), (model, "the enrolment")):
            fault = coverage and coverage.fault(voice.quality)
            if fault and not _vouch_for(voice, peers, coverage):
                return replace(match, reason=f"{what} {fault}. {CURE}")
        standard = self._corrected(place, peers, calibration)
        log_ratio, bounded = calibration.log_ratio(standard, self._seconds[:, place])
        accepted = rule.accepts(standard, log_ratio)
        match = Match(model.name, match.score, log_ratio, bounded, accepted, standard)
        if standard < self._standard[place]:
            match = replace(match, correction=f"the test's scores on {len(peers)} other voices")
        is_in_favour = log_ratio > 0 or accepted
        if is_in_favour and calibration.allowance and not _vouch_for(model, peers, coverage):
            return self._allowed(match, model, calibration.allowance, rule)
        return match

    def _corrected(self, place: int, peers: Sequence[Voice], calibration: Calibration) -> float:
        if not calibration.unrelated:
            return float(self._standard[place])
        (mean, deviation), others = calibration.unrelated, [self._places[each] for each in peers]
        scores, sides = (self._standard - mean) / deviation, reliability(self._seconds[0])
        lowered = corrected(scores[place], scores[others], sides[place] / sides[others])
        return float(self._standard[place] - deviation * (scores[place] - lowered))

    def _allowed(self, match: Match, model: Voice, allowance: Allowance, rule: Rule) -> Match:
        """The allowance takes a ratio down as far as 1, and an acceptance to no decision."""
        assert match.log_likelihood_ratio is not None
        at = [self._places[model]]
        scores = np.vstack([self._raw[at], self._scoring.similarities(model, self._test)])
        (cautious,) = allowance.log_ratios(scores, self._seconds[:, at]).tolist()
        if (log_ratio := max(cautious, 0.0)) < match.log_likelihood_ratio:
            how = ", and ".join(filter(None, [match.correction, ALLOWANCE]))
            match = replace(match, log_likelihood_ratio=log_ratio, bounded=False, correction=how)
        needed = rule.least_log_ratio
        if rule.false_alarms:
            needed = allowance.threshold(rule.false_alarms / rule.speakers)
        if match.accepted and cautious <= needed:
            return replace(match, accepted=None, reason=f"{SHARED_CHANNEL}. {CURE}")
        return match

    def _checked_for_prompt(self, match: Match, model: Voice) -> Match:
        """Wrong words are a rejection, whatever the voice."""
        if match.accepted is False or not self._scoring.scorer.depends_on_text:
            return match
        from ...stages.hmm.prompts import misreading

        texts = [each.text for each in (*self._test.audio, *model.audio)]
        if not (wrong := misreading(self._scoring.scorer, self._test.item, model.item, texts)):
            return match
        place = f"in place of `{shown(wrong.expected)}`" if wrong.expected else "that it lacks"
        reason = f"the text was not said: there is a word like `{shown(wrong.heard)}` {place}."
        return replace(match, accepted=False, reason=reason)


def _vouch_for(voice: Voice, peers: Sequence[Voice], coverage: Coverage | None) -> bool:
    """Whether there are enough peers from a line like the voice's."""
    if not coverage or len(peers) < ENOUGH_PEERS:
        return False
    return coverage.is_like(voice.quality, [each.quality for each in peers])
