"""Recordings with several voices, in a system: noticing them, and judging each voice by itself."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...cluster.errors import InputError
from ...kernels.diarisation.clustering import separation_of_two, voices_of
from ...stages.diarisation.choosing import among, shared_voices
from ...stages.diarisation.turns import NO_TEXT, VoiceTurns, long_enough, voice_of
from ...stages.items import Arrays
from .answers import Match
from .calibration import Rule
from .deciding import FEWEST_SECONDS, Decider, Question, Rules
from .scoring import Scoring, Voice
from .turns import SpeakerTurn, turns_of

VoiceCount = int | Literal["many"]

MOST_VOICES = 99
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Heard(Voice):
    """One voice of a recording."""

    number: int
    times: np.ndarray  # (N, 2): its turns, in seconds from the start of the recording

    def turns(self, speaker: str) -> list[SpeakerTurn]:
        return turns_of(self.audio[0], self.times, np.full(len(self.times), speaker, object))


def splitter(scoring: Scoring, count: VoiceCount) -> VoiceTurns:
    if count != "many" and not (type(count) is int and 1 <= count <= MOST_VOICES):
        raise InputError(f"--voices is a number from 1 to {MOST_VOICES} or many, not {count}.")
    if scoring.scorer.depends_on_text:
        raise InputError(f"{NO_TEXT}. Give the speaker's part with --span.")
    return VoiceTurns.of(scoring.scorer, None if count == "many" else count)


def heard_in(scoring: Scoring, recording: Voice, voices: Mapping[int, np.ndarray]) -> list[Heard]:
    """Makes a side of a trial from each voice's turns, if the system hears speech in them."""
    (whole,), (record,), heard = recording.group, recording.audio, []
    for number, turns in voices.items():
        own = voice_of(whole, turns)._replace(name=f"{whole.name} voice {number}").cached()
        voice = Heard((own,), {}, recording.labels, number=number, times=turns + (whole.start or 0))
        with suppress(InputError):
            (seconds,) = scoring.speech_seconds(voice)
            heard.append(replace(voice, audio=(replace(record, speech_seconds=round(seconds, 3)),)))
    return [each for each in heard if each.seconds >= FEWEST_SECONDS]


def _in_each(scoring: Scoring, voice: Voice, count: VoiceCount) -> list[list[Heard]]:
    """The voices in each of a caller's recordings."""
    found = []
    for part in voice.parts():
        if not (own := heard_in(scoring, part, long_enough(part.item[splitter(scoring, count)]))):
            raise InputError(f"{part.audio[0].source}: none of its voices has enough speech.")
        found.append(own)
    return found


def as_one(scoring: Scoring, parts: Sequence[Heard], name: str = "") -> Voice:
    group, audio = tuple(p.group[0] for p in parts), tuple(p.audio[0] for p in parts)
    memory = {key: value for each in parts for key, value in each.memory.items()}
    return scoring.with_quality(Voice(group, memory, parts[0].labels, audio, name))


def mutual_ratios(decider: Decider, voices: Sequence[Voice]) -> np.ndarray:
    """Gives the unbounded log ratio (V, V) of each voice as a model on each as a test."""
    return decider.calibrated(*decider.trials(voices, voices))[1].reshape(len(voices), -1)


def holds_two(decider: Decider, recording: Voice) -> bool:
    """The cepstra raise the suspicion cheaply, and the system must then bear it out."""
    if not decider.calibration or decider.scoring.scorer.depends_on_text:
        return False
    described = replace(splitter(decider.scoring, 2), encoder=None).described(recording.item)
    if not described or separation_of_two(described.descriptions) < SUSPECT_SEPARATION:
        return False
    found = described.turns(voices_of(described.descriptions, 2))
    if len(both := heard_in(decider.scoring, recording, beginnings(found))) < 2:
        return False
    same = min(SAME_LOG_RATIO, decider.calibration.bounds[1] / 2)  # a weak system gives no more
    return decider.calibrated(*decider.trials(both[:1], both[1:]))[1].item() < same


def shared_voice(decider: Decider, voice: Voice, count: VoiceCount) -> Voice:
    """The one voice that all of a caller's recordings hold."""
    choices = _in_each(decider.scoring, voice, count)
    every = [each for own in choices for each in own]
    if len(every) == len(choices):
        return as_one(decider.scoring, every, voice.name)
    if len(choices) == 1:
        raise InputError(
            f"{SEVERAL.format(voice.audio[0].source)} Nothing tells which is meant: add a "
            "recording of the speaker with somebody else, or give their part with --span."
        )
    if not decider.calibration:
        raise InputError("finding a shared voice takes a calibration. Run `segvox calibrate`.")
    ways = shared_voices(mutual_ratios(decider, every), [*map(len, choices)])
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
    return as_one(decider.scoring, [every[at] for at in best], voice.name)


def best_matches(
    decider: Decider,
    test: Voice,
    models: Sequence[Voice],
    peers: Sequence[Voice],
    rules: Rules,
    count: VoiceCount,
) -> tuple[list[Match], Rule | None]:
    """Each model's match with the test's best voice, and the rule that it was decided by."""
    heard = [each for own in _in_each(decider.scoring, test, count) for each in own]
    rule = rules(len(heard))
    rule_for_one = _for_one_of(rule, len(heard)) if rule and not rule.costs else rule
    tests = map(decider.scoring.with_quality, heard)
    table = [Question(decider, each, models, peers).matches(rule_for_one) for each in tests]
    return [_best(decider, own, heard) for own in zip(*table, strict=True)], rule


def _best(decider: Decider, matches: Sequence[Match], heard: Sequence[Heard]) -> Match:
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
        score=float(among(highest, len(heard), decider.scoring.scorer)),
        turns=tuple(sorted(turns, key=lambda each: (each.source, each.start))),
    )
    if best.log_likelihood_ratio is None or not decider.calibration:
        return best
    log_ratio = best.log_likelihood_ratio - math.log(len(heard))
    if log_ratio <= (least := decider.calibration.bounds[0]):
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


def beginnings(found: Arrays) -> dict[int, np.ndarray]:
    """The first turns of each voice that is long enough: as many as it takes to know it."""
    voices = long_enough(found)
    for number, turns in voices.items():
        left = SECONDS_COMPARED - np.r_[0, np.diff(turns).cumsum()[:-1]]
        cut = np.c_[turns[:, 0], np.minimum(turns[:, 1], turns[:, 0] + left)]
        voices[number] = cut[left > 0.01]
    return voices
