"""NIST's RTTM files, which say who speaks when."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...cluster.errors import InputError
from ..audio.recording import CHANNEL_NAMES
from ..formats import kaldi
from ..formats.text import read_lines


class Turn(NamedTuple):
    """A SPEAKER line of an RTTM file. Times are in seconds from the start of the recording."""

    channel: int  # from 0
    start: float
    end: float
    speaker: str


def read_rttm(path: str) -> dict[str, list[Turn]]:
    """Returns the turns of each recording. Lines of other types than SPEAKER are passed over."""
    turns = defaultdict(list)
    for number, fields in enumerate(map(str.split, read_lines(path)), 1):
        if fields and fields[0].upper() == "SPEAKER":
            try:
                turns[fields[1]].append(_turn(*fields[2:8]))
            except (IndexError, KeyError, TypeError, ValueError):
                raise InputError(
                    f"{path}, line {number}: this is no turn. Write it as `SPEAKER id channel "
                    "start duration <NA> <NA> speaker`, with the times in seconds, such as 1.25."
                ) from None
    return turns


def rttm_lines(name: str, turns: Sequence[Turn]) -> Iterator[str]:
    for channel, start, end, speaker in turns:
        place = f"{kaldi.checked_key(name)} {channel + 1} {start:.4f} {end - start:.4f}"
        yield f"SPEAKER {place} <NA> <NA> {speaker} <NA> <NA>\n"


def _turn(channel: str, start: str, duration: str, *rest: str) -> Turn:
    if not (0 <= float(start) < math.inf and 0 <= float(duration) < math.inf):
        raise ValueError
    # Kaldi's scripts write 0 or <NA> where there is only one channel.
    side = 0 if channel in ("0", "<NA>") else CHANNEL_NAMES[channel.lower()]
    return Turn(side, float(start), float(start) + float(duration), "".join(rest[2:]))
