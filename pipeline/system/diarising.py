"""`diarise`: who speaks when in one recording, with the names of those who are enrolled."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, count

import numpy as np
from toolz import partition_all

from ...stages.data.utterances import Utterance
from .answers import Answer, Identification
from .deciding import Decider, Question
from .recordings import AudioRecord
from .scoring import Voice
from .several_voices import Heard, VoiceCount, as_one, beginnings, heard_in, mutual_ratios, splitter
from .turns import SpeakerTurn, turns_of

VOICES_AT_ONCE = 40  # that are held in memory and compared with each other
JOINING_LOG_RATIO = 4.0  # above this, two voices of one recording are one person


@dataclass(frozen=True)
class Diarisation:
    """What `System.diarise` found: the `turns` in order of time, within `start` and `end`."""

    source: str
    start: float
    end: float
    turns: tuple[SpeakerTurn, ...]

    @property
    def speakers(self) -> list[str]:
        """The enrolled names, and "voice-1" and so on, in the order in which they first speak."""
        return [*dict.fromkeys(each.speaker for each in self.turns)]


def diarised(decider: Decider, utterance: Utterance, voices: VoiceCount) -> Diarisation:
    enrolled, peers, record = decider.enrolled.every(), decider.peers(), AudioRecord.of(utterance)
    recording, start = Voice((utterance,), audio=(record,)), utterance.start or 0.0
    span = start, start + utterance.seconds
    found = recording.item[splitter(decider.scoring, voices)]
    if not (numbers := found["voices"].tolist()):
        return Diarisation(record.source, *span, ())
    owners: dict[int, int | str] = {number: number for number in numbers}
    judged = beginnings(found) if decider.calibration and (enrolled or voices == "many") else {}
    for some in partition_all(VOICES_AT_ONCE, judged):
        heard = heard_in(decider.scoring, recording, {int(n): judged[int(n)] for n in some})
        for same in _joined(decider, heard) if voices == "many" else zip(heard):
            name = _name(decider, same, enrolled, peers) if enrolled else None
            owners |= dict.fromkeys([each.number for each in same], name or same[0].number)
    names = _labelled(owners, {each.name for each in enrolled})
    turns = turns_of(record, found["turns"] + start, np.array([names[n] for n in numbers], object))
    return Diarisation(record.source, *span, tuple(turns))


def _labelled(owners: Mapping[int, int | str], taken: Container[str]) -> dict[int, str]:
    """Gives each owner who has no name a label that is nobody's name."""
    labels = (label for number in count(1) if (label := f"voice-{number}") not in taken)
    names = {o: o if isinstance(o, str) else next(labels) for o in dict.fromkeys(owners.values())}
    return {number: names[owner] for number, owner in owners.items()}


def _joined(decider: Decider, heard: Sequence[Heard]) -> list[list[Heard]]:
    """Gathers the voices that the system takes for one person's."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(heard) < 2:
        return [[each] for each in heard]
    ratios = np.nan_to_num(mutual_ratios(decider, heard))
    pairs = ((ratios + ratios.T) / 2)[np.triu_indices(len(heard), 1)]
    top = max(pairs.max(), JOINING_LOG_RATIO) + 1
    groups = fcluster(linkage(top - pairs, "average"), top - JOINING_LOG_RATIO, "distance")
    return [[*compress(heard, groups == group)] for group in np.unique(groups)]


def _name(
    decider: Decider, same: Sequence[Heard], enrolled: Sequence[Voice], peers: Sequence[Voice]
) -> str | None:
    """The name that `identify` would give, or None."""
    assert decider.calibration
    rule, test = decider.calibration.at_rate(None, len(enrolled)), as_one(decider.scoring, same)
    matches = Question(decider, test, enrolled, peers).matches(rule)
    answer = Answer(test.audio, decider.calibration.system, decider.calibration, rule, ())
    return Identification.of(matches, answer, by_default_rule=True).speaker
