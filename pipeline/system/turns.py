"""Who speaks when, as answers give it and as RTTM and TextGrids hold it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from ...stages.data.rttm import Turn, rttm_lines
from .recordings import AudioRecord
from .roster import shown

LONGEST_PAUSE = 1.0  # seconds, within one turn of a speaker
TURNS_SHOWN = 12


@dataclass(frozen=True)
class SpeakerTurn:
    """A stretch in which one person speaks. Times are seconds from the start of the recording."""

    source: str
    channel: int  # from 1
    start: float
    end: float
    speaker: str


def turns_of(record: AudioRecord, times: np.ndarray, speakers: np.ndarray) -> list[SpeakerTurn]:
    """Joins those of a recording's turns (N, 2) that one speaker has across a short pause."""
    is_new = (speakers[1:] != speakers[:-1]) | (times[1:, 0] - times[:-1, 1] > LONGEST_PAUSE)
    firsts, lasts, times = np.r_[True, is_new], np.r_[is_new, True], times.round(2)
    turns = zip(times[firsts, 0].tolist(), times[lasts, 1].tolist(), speakers[firsts], strict=True)
    return [SpeakerTurn(record.source, record.channel, *each) for each in turns]


def turns_in_words(turns: Sequence[SpeakerTurn]) -> str:
    """The first few, with each recording named if there are several."""
    is_mixed = len({each.source for each in turns}) > 1
    words = [
        f"{each.start:.1f}-{each.end:.1f} s" + (f" of {shown(each.source)}" if is_mixed else "")
        for each in turns[:TURNS_SHOWN]
    ]
    more = f", and {len(turns) - TURNS_SHOWN:,} more turns" if len(turns) > TURNS_SHOWN else ""
    return ", ".join(words) + more


def recording_ids(sources: Sequence[str]) -> dict[str, str]:
    """A word for each recording: its file's name, or its whole path if that name is shared."""
    stems = {source: _one_word(PurePath(source).stem) for source in sources}
    counts = Counter(stems.values())
    return {each: stem if counts[stem] == 1 else _one_word(each) for each, stem in stems.items()}


def as_rttm(turns: Sequence[SpeakerTurn], sources: Sequence[str]) -> Iterator[str]:
    ids = recording_ids(sources)
    for each in turns:
        turn = Turn(each.channel - 1, each.start, each.end, _one_word(each.speaker))
        yield from rttm_lines(ids[each.source], [turn])


def _one_word(text: str) -> str:
    """RTTM parts its fields by white space."""
    return "".join(c if c.isprintable() else "_" for c in re.sub(r"\s", "_", text))
