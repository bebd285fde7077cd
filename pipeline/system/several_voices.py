"""Recordings with several voices, in a system: noticing them, and judging each voice by itself."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...cluster.errors import InputError
from ...kernels.diarisation.clustering import separation_of_two, voices_of
from ...stages.data.utterances import Utterance
from ...stages.diarisation.choosing import among, shared_voices
from ...stages.diarisation.turns import NO_TEXT, VoiceTurns, long_enough, voice_of
from ...stages.engine.memory_work import MemoryCache
from ...stages.items import Arrays, Item
from .answers import Match
from .calibration import Calibration, Rule
from .deciding import Question
from .models import Voice
from .recordings import AudioRecord
from .scoring import CachedUtterances, Scoring
from .turns import SpeakerTurn, across_pauses

VoiceCount = int | Literal["many"]
Rules = Callable[[int], Rule | None]  # by the number of voices in a test

MOST_VOICES = 99
FEWEST_SECONDS = 0.5  # of speech, in a voice that is judged
SHORTEST_CHECKED = 5.0  # seconds of speech. Less cannot clearly hold two voices
SECONDS_COMPARED = 30.0  # of each of two voices, to tell whether they are one
SUSPECT_SEPARATION = 0.9
SAME_LOG_RATIO = 3.0  # parts of one recording share all but the voice, so they score high
SEVERAL = "{} holds more than one voice."
IF_ONE = "If it is one person, give --voices 1."
CURE = f"Give --voices with their number, or --span for the speaker's part. {IF_ONE}"
KNOWN_CURE = f"Give the known speaker's part with --span. {IF_ONE}"
ENROLMENT_CURE = (
    "Give the speaker's part with --span, or give --voices and several recordings of them with "
    f"different people. {IF_ONE}"
)


@dataclass(frozen=True, eq=False)
class Heard:
    """One voice of a recording."""

    number: int
    speech: CachedUtterances
    record: AudioRecord
    times: np.ndarray  # (N, 2): its turns, in seconds from the start of the recording

    def turns(self, speaker: str) -> list[SpeakerTurn]:
        place = self.record.source, self.record.channel
        joined, _ = across_pauses(self.times, np.zeros(len(self.times)))
        return [SpeakerTurn(*place, start, end, speaker) for start, end in joined.round(2).tolist()]


@dataclass(frozen=True)
class Diariser:
    """Splits recordings into voices, and compares those with the system's own scorer."""

    scoring: Scoring
    calibration: Calibration | None

    def splitter(self, count: VoiceCount) -> VoiceTurns:
        if count != "many" and not (type(count) is int and 1 <= count <= MOST_VOICES):
            raise InputError(f"--voices is a number from 1 to {MOST_VOICES} or many, not {count}.")
        if self.scoring.scorer.depends_on_text:
            raise InputError(f"{NO_TEXT}. Give the speaker's part with --span.")
        return VoiceTurns.of(self.scoring.scorer, None if count == "many" else count)

    def heard(
        self, whole: Utterance, record: AudioRecord, voices: Mapping[int, np.ndarray]
    ) -> list[Heard]:
        """Makes a side of a trial from each voice's turns, if the system hears speech in them."""
        heard = []
        for number, turns in voices.items():
            own = voice_of(whole, turns)._replace(name=f"{whole.name} voice {number}")
            speech, times = CachedUtterances((own.cached(),)), turns + (whole.start or 0.0)
            with suppress(InputError):
                (seconds,) = self.scoring.speech_seconds(speech)
                own_record = replace(record, speech_seconds=round(seconds, 3))
                heard.append(Heard(number, speech, own_record, times))
        return [each for each in heard if each.record.speech_seconds >= FEWEST_SECONDS]

    def of_each(self, voice: Voice, count: VoiceCount) -> list[list[Heard]]:
        """The voices in each of a caller's recordings."""
        found = []
        for item, record in _items(voice):
            voices = long_enough(item[self.splitter(count)])
            if not (own := self.heard(item.utterance, record, voices)):
                raise InputError(f"{record.source}: none of its voices has enough speech.")
            labels = voice.speech.labels
            found.append([replace(h, speech=replace(h.speech, labels=labels)) for h in own])
        return found

    def as_voice(self, parts: Sequence[Heard], name: str = "") -> Voice:
        group = tuple(utterance for each in parts for utterance in each.speech.group)
        speech = parts[0].speech
        if len(parts) > 1:
            memory = {key: value for each in parts for key, value in each.speech.memory.items()}
            speech = CachedUtterances(group, memory, speech.labels)
        records = tuple(each.record for each in parts)
        return Voice(name, speech, records, self.scoring.quality(speech))

    def standard_scores(
        self, models: Sequence[Heard | Voice], tests: Sequence[Heard]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every model's standard score and unbounded log ratio on every test: (models, tests)."""
        assert self.calibration
        rows, columns = np.indices(shape := (len(models), len(tests))).reshape(2, -1)
        sides = [each.speech for each in models], [each.speech for each in tests]
        raw = self.scoring.score(*sides, rows, columns, raw=True)
        seconds = np.stack([_seconds(models)[rows], _seconds(tests)[columns]])
        final = self.scoring.final_scores(raw, seconds)
        standard = self.calibration.standardised(raw, final, seconds)
        ratios = self.calibration.line.of_standard(standard, seconds)
        return standard.reshape(shape), ratios.reshape(shape)

    def several_in(self, voice: Voice) -> str | None:
        """Names the first of a caller's recordings that clearly holds more than one voice."""
        if self.calibration and not self.scoring.scorer.depends_on_text:
            for item, record in _items(voice):
                if record.speech_seconds >= SHORTEST_CHECKED and self._holds_two(item, record):
                    return SEVERAL.format(record.source)
        return None

    def _holds_two(self, item: Item, record: AudioRecord) -> bool:
        """The cepstra raise the suspicion cheaply, and the system must then bear it out."""
        described = replace(self.splitter(2), encoder=None).described(item)
        if not described or separation_of_two(described.descriptions) < SUSPECT_SEPARATION:
            return False
        found = described.turns(voices_of(described.descriptions, 2))
        if len(both := self.heard(item.utterance, record, beginnings(found))) < 2:
            return False
        assert self.calibration
        same = min(SAME_LOG_RATIO, self.calibration.bounds[1] / 2)  # a weak system gives no more
        return self.standard_scores(both[:1], both[1:])[1].item() < same

    def shared(self, voice: Voice, count: VoiceCount) -> Voice:
        """The one voice that all of a caller's recordings hold."""
        choices = self.of_each(voice, count)
        every = [each for own in choices for each in own]
        if len(every) == len(choices):
            return self.as_voice(every, voice.name)
        if len(choices) == 1:
            raise InputError(
                f"{SEVERAL.format(voice.audio[0].source)} Nothing tells which is meant: add a "
                "recording of the speaker with somebody else, or give their part with --span."
            )
        if not self.calibration:
            raise InputError("finding a shared voice takes a calibration. Run `segvox calibrate`.")
        ways = shared_voices(self.standard_scores(every, every)[1], [*map(len, choices)])
        best, log_ratio = ways[0]
        if log_ratio <= 0:
            raise InputError(
                "these recordings seem to share no voice. Give the speaker's parts with --span."
            )
        if any(other > 0 and {*way}.isdisjoint(best) for way, other in ways):
            raise InputError(
                "these recordings seem to share more than one voice. Add one of the speaker with "
                "somebody else, or give their parts with --span."
            )
        return self.as_voice([every[at] for at in best], voice.name)

    def matches(
        self, question: Question, count: VoiceCount | None, rules: Rules
    ) -> tuple[list[Match], Rule | None]:
        """Each model's match with the test's best voice, and the rule that it was decided by."""
        if count is None or count == 1:
            matches = question.matches()
            if count is None and (several := self.several_in(question.test)):
                reason = f"{several} {CURE}"
                matches = [
                    Match(m.speaker, m.score, None, False, None, reason=reason) for m in matches
                ]
            return matches, question.rule
        heard = [each for own in self.of_each(question.test, count) for each in own]
        rule = rules(len(heard))
        rule_for_one = _for_one_of(rule, len(heard)) if rule and not rule.costs else rule
        table = [
            replace(question, test=self.as_voice([each]), rule=rule_for_one).matches()
            for each in heard
        ]
        return [self._best(own, heard) for own in zip(*table, strict=True)], rule

    def _best(self, matches: Sequence[Match], heard: Sequence[Heard]) -> Match:
        """A voice that is accepted comes first, and then one that might have been."""
        order = {True: 2, None: 1, False: 0}
        best = max(matches, key=lambda each: (order[each.accepted], each.score))
        turns = [
            turn
            for match, voice in zip(matches, heard, strict=True)
            if match.accepted or match is best
            for turn in voice.turns(best.speaker)
        ]
        highest = np.array(max(each.score for each in matches))
        best = replace(
            best,
            score=float(among(highest, len(heard), self.scoring.scorer)),
            turns=tuple(sorted(turns, key=lambda each: (each.source, each.start))),
        )
        if best.log_likelihood_ratio is None or not self.calibration:
            return best
        log_ratio = best.log_likelihood_ratio - math.log(len(heard))
        if log_ratio <= (least := self.calibration.bounds[0]):
            return replace(best, log_likelihood_ratio=least, bounded=True)
        return replace(best, log_likelihood_ratio=log_ratio)


def _for_one_of(rule: Rule, n_voices: int) -> Rule:
    """The voices share the rate of false alarms, and the prior of a likelihood ratio."""
    least = rule.least_log_ratio
    return replace(
        rule,
        false_alarms=(rule.false_alarms or 0) / n_voices,
        least_log_ratio=None if least is None else least + math.log(n_voices),
    )


def _items(voice: Voice) -> Iterator[tuple[Item, AudioRecord]]:
    for utterance, record in zip(voice.speech.group, voice.audio, strict=True):
        yield Item(MemoryCache({utterance.name: voice.speech.memory}), (utterance,)), record


def _seconds(sides: Sequence[Heard | Voice]) -> np.ndarray:
    return np.array([s.seconds if isinstance(s, Voice) else s.record.speech_seconds for s in sides])


def beginnings(found: Arrays) -> dict[int, np.ndarray]:
    """The first turns of each voice that is long enough: as many as it takes to know it."""
    voices = long_enough(found)
    for number, turns in voices.items():
        left = SECONDS_COMPARED - np.r_[0, np.diff(turns).cumsum()[:-1]]
        cut = np.c_[turns[:, 0], np.minimum(turns[:, 1], turns[:, 0] + left)]
        voices[number] = cut[left > 0.01]
    return voices
