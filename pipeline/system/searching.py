"""`find`: where an enrolled person speaks. Workers search pieces of the recordings, as in a run."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...cluster.errors import InputError, UnusableError
from ...cluster.keys import key_of
from ...cluster.urls import redact
from ...kernels.frontend.voice_tracks import VOICE_RATE, only_voice
from ...stages.audio.recording import channel_number
from ...stages.data.utterances import Utterance
from ...stages.diarisation.turns import long_enough
from ...stages.engine.memory_work import MemoryCache
from ...stages.items import Arrays, Collection, Item
from .answers import Match
from .calibration import CALIBRATION, Calibration
from .deciding import ENOUGH_PEERS, Decider, Question
from .loading import MANIFEST, Manifest, own_version
from .recordings import AudioRecord
from .roster import MOST_PEERS, SPEAKERS, UNLABELLED, Roster, shown
from .scoring import Scoring, Voice
from .several_voices import Heard, heard_in, splitter
from .turns import SpeakerTurn

HOUR = 3600
SHORTEST_PEER = 3.0  # seconds of speech
HIGHEST_RATE = 0.05  # of false alarms for one voice, however few an hour has


@dataclass(frozen=True)
class Hit(SpeakerTurn):
    """A turn of a voice that matches. The ratio is from all of that voice's turns near it."""

    log_likelihood_ratio: float | None
    bounded: bool
    accepted: bool | None  # None is no decision, for the `reason`
    reason: str | None


@dataclass(frozen=True)
class Search:
    """What `System.find` found. It is true if any of its `hits` is accepted."""

    speaker: str
    hits: tuple[Hit, ...]
    sources: tuple[str, ...]  # the recordings that were searched
    hours: float
    false_alarms_an_hour: float  # the most strangers' voices that the rule should let through
    bad_files: tuple[str, ...]  # each with its fault

    @property
    def accepted(self) -> bool | None:
        """Whether the speaker was found, or None if only voices without a decision were."""
        decisions = {each.accepted for each in self.hits}
        return True if True in decisions else None if decisions else False

    def __bool__(self) -> bool:
        return self.accepted is True

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "accepted": self.accepted, "log_base": "e"}

    def summary(self) -> str:
        found = [each for each in self.hits if each.accepted]
        seconds, files = sum(h.end - h.start for h in found), len({h.source for h in found})
        lines = [
            f"Found {shown(self.speaker)} for {seconds:,.0f} s, in {files:,} of "
            f"{len(self.sources):,} recordings ({self.hours:,.2f} hours).",
            f"False alarms to be expected in an hour: at most {self.false_alarms_an_hour:.2g}.",
        ]
        reasons = dict.fromkeys(each.reason for each in self.hits if each.reason)
        lines += [f"No decision on some turns: {reason}" for reason in [*reasons][:3]]
        return "\n".join([*lines, *(f"Left out {each}" for each in self.bad_files)])


class Hits(Collection[Arrays], tag="hits"):
    """The turns of a piece's voices that match a speaker. Each worker loads the system itself."""

    kept = True
    per_utterance = True

    folder: str
    plugins: tuple[str, ...]
    state: str  # see `state_of`
    speaker: str
    false_alarms_an_hour: float
    channel: int | None  # from 0. None is every channel that is neither silent nor another's copy

    @classmethod
    def of(
        cls,
        folder: Path,
        plugins: Sequence[str | Path],
        speaker: str,
        false_alarms_an_hour: float,
        channel: int | str | None,
    ) -> Self:
        """Refuses what no recording could give an answer to."""
        manifest = Manifest.read(folder)
        if not (roster := Roster(folder / SPEAKERS)).file_of(speaker).exists():
            raise roster.unknown(speaker)
        if not Calibration.read(manifest):
            raise InputError("a search takes a calibration. Run `segvox calibrate` first.")
        if not 0 < false_alarms_an_hour < math.inf:
            raise InputError(f"give over 0 false alarms an hour, not {false_alarms_an_hour:g}.")
        number = None if channel is None else channel_number(channel)
        home, *files = (str(Path(each).resolve()) for each in (folder, *plugins))
        return cls(home, (*files,), state_of(folder), speaker, float(false_alarms_an_hour), number)

    def compute(self, item: Item) -> Arrays:
        decider, model, peers = _loaded(self.folder, self.plugins, self.state, self.speaker)
        calibration, piece = decider.calibration, item.utterance.cached()
        assert calibration
        if not (heard := self._voices(decider.scoring, piece)):
            return _as_arrays([], 0.0)
        n_channels = piece.n_channels if self.channel is None else 1
        allowed = self.false_alarms_an_hour * piece.seconds / HOUR / n_channels / len(heard)
        rate = max(min(allowed, HIGHEST_RATE), calibration.points[0][0])
        rule = replace(calibration.at_rate(rate, 1), least_log_ratio=0.0)
        # All the voices are scored at once. Corrections only lower a score, so few need an answer.
        scores = zip(heard, *decider.calibrated(*decider.trials([model], heard)), strict=True)
        matches, passing = [], [voice for voice, *own in scores if rule.accepts(*own)]
        # The piece's other voices show what its line does, as unlabelled recordings would.
        others = [h for h in heard if h not in passing and h.seconds >= SHORTEST_PEER]
        if passing and calibration.unrelated and len(others) >= ENOUGH_PEERS:
            peers = [*peers, *map(decider.scoring.with_quality, others[:MOST_PEERS])]
        for voice in passing:
            test = decider.scoring.with_quality(voice)
            (match,) = Question(decider, test, [model], peers).matches(rule)
            if match.accepted is not False:
                matches.append((voice, match))
        return _as_arrays(matches, rate * len(heard))

    def _voices(self, scoring: Scoring, piece: Utterance) -> list[Heard]:
        item, turns = Item(_Raising({piece.name: {}}), (piece,)), splitter(scoring, "many")
        if self.channel is None and piece.n_channels > 1:
            only = only_voice(piece.all_channels(VOICE_RATE).chunks)
            if only not in (None, piece.channel):
                return []
        recording = Voice((piece,), audio=(AudioRecord.of(piece),))
        return heard_in(scoring, recording, long_enough(item[turns]))

    def hits_in(self, piece: Utterance, found: Arrays) -> list[Hit]:
        place = redact(piece.path), piece.channel + 1
        columns = (found[name].tolist() for name in ("turns", "log_ratios", "bounded", "reasons"))
        hits = []
        for (start, end), log_ratio, bounded, reason in zip(*columns, strict=True):
            ratio = None if math.isnan(log_ratio) else log_ratio, bounded
            decision = (None, reason) if reason else (True, None)
            hits.append(Hit(*place, start, end, self.speaker, *ratio, *decision))
        return hits


def state_of(folder: Path) -> str:
    """Changes with anything that could change a decision, so that no stored result is stale."""
    files = [folder / MANIFEST, folder / CALIBRATION]
    files += [file for name in (SPEAKERS, UNLABELLED) for file in Roster(folder / name).files()]
    return key_of(own_version(), [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])


@lru_cache(1)
def _loaded(
    folder: str, plugins: tuple[str, ...], state: str, speaker: str
) -> tuple[Decider, Voice, list[Voice]]:
    if not (path := Path(folder)).is_dir():
        raise InputError(f"a worker cannot see {folder}. Put the system where all can read it.")
    manifest = Manifest.read(path)
    decider = replace(Decider.load(manifest, plugins), calibration=Calibration.read(manifest))
    loaded = decider, decider.enrolled.named(speaker), decider.peers()
    if state_of(path) != state:
        raise InputError(f"{folder} was changed during the search. Search again.")
    return loaded


def _as_arrays(matches: Sequence[tuple[Heard, Match]], false_alarms: float) -> Arrays:
    rows = [(turn, match) for voice, match in matches for turn in voice.turns("")]
    return {
        "turns": np.array([(turn.start, turn.end) for turn, _ in rows]).reshape(-1, 2),
        "log_ratios": np.array([match.log_likelihood_ratio for _, match in rows], float),
        "bounded": np.array([match.bounded for _, match in rows], bool),
        "reasons": np.array([match.reason or "" for _, match in rows], str),
        "false_alarms": np.array(false_alarms),
    }


class _Raising(MemoryCache):
    """Leaves a recording's fault to the engine, which notes it and goes on."""

    def blame(self, item: Item, error: UnusableError) -> None:
        raise error
