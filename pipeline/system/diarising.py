"""`diarise`: who speaks when in one recording, with the names of those who are enrolled."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, count

import numpy as np
from toolz import partition_all

from ...cluster.urls import redact
from ...stages.data.utterances import Utterance
from ...stages.engine.memory_work import MemoryCache
from ...stages.items import Item
from .answers import USELESS_RATE
from .deciding import Question
from .models import Voice
from .recordings import AudioRecord
from .several_voices import Diariser, Heard, VoiceCount, beginnings
from .turns import SpeakerTurn, across_pauses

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


def diarised(
    diariser: Diariser,
    utterance: Utterance,
    digest: str,
    voices: VoiceCount,
    enrolled: Sequence[Voice],
    peers: Sequence[Voice],
) -> Diarisation:
    start = utterance.start or 0.0
    span = start, start + utterance.seconds
    record = AudioRecord(redact(utterance.path), digest, utterance.channel + 1, *span, "", 0.0)
    found = Item(MemoryCache({utterance.name: {}}), (utterance,))[diariser.splitter(voices)]
    if not (numbers := found["voices"].tolist()):
        return Diarisation(record.source, *span, ())
    owners: dict[int, int | str] = {number: number for number in numbers}
    judged = beginnings(found) if diariser.calibration and (enrolled or voices == "many") else {}
    for some in partition_all(VOICES_AT_ONCE, judged):
        heard = diariser.heard(utterance, record, {int(n): judged[int(n)] for n in some})
        for same in _joined(diariser, heard) if voices == "many" else zip(heard):
            name = _name(diariser, same, enrolled, peers) if enrolled else None
            owners |= dict.fromkeys([each.number for each in same], name or same[0].number)
    names = _labelled(owners, {each.name for each in enrolled})
    distinct, places = np.unique(np.array([names[n] for n in numbers], object), return_inverse=True)
    times, places = across_pauses(found["turns"] + start, places)
    turns = zip(times.round(2).tolist(), distinct[places], strict=True)
    place = record.source, record.channel
    return Diarisation(
        record.source, *span, tuple(SpeakerTurn(*place, a, b, n) for (a, b), n in turns)
    )


def _labelled(owners: Mapping[int, int | str], taken: Container[str]) -> dict[int, str]:
    """Gives each owner who has no name a label that is nobody's name."""
    labels = (label for number in count(1) if (label := f"voice-{number}") not in taken)
    names = {o: o if isinstance(o, str) else next(labels) for o in dict.fromkeys(owners.values())}
    return {number: names[owner] for number, owner in owners.items()}


def _joined(diariser: Diariser, heard: Sequence[Heard]) -> list[list[Heard]]:
    """Gathers the voices that the system takes for one person's."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(heard) < 2:
        return [[each] for each in heard]
    ratios = np.nan_to_num(diariser.standard_scores(heard, heard)[1])
    pairs = ((ratios + ratios.T) / 2)[np.triu_indices(len(heard), 1)]
    top = max(pairs.max(), JOINING_LOG_RATIO) + 1
    groups = fcluster(linkage(top - pairs, "average"), top - JOINING_LOG_RATIO, "distance")
    return [[*compress(heard, groups == group)] for group in np.unique(groups)]


def _name(
    diariser: Diariser, same: Sequence[Heard], enrolled: Sequence[Voice], peers: Sequence[Voice]
) -> str | None:
    """The name that `identify` would give, or None."""
    calibration = diariser.calibration
    assert calibration
    rule, test = calibration.at_rate(None, len(enrolled)), diariser.as_voice(same)
    matches = Question(diariser.scoring, calibration, rule, test, enrolled, peers).matches()
    best = max(filter(None, matches), key=lambda each: each.score, default=None)
    return best.speaker if best and (rule.false_alarms or 0) < USELESS_RATE else None
