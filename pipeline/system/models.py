"""Speakers' models in memory: making them, extending them, and loading them from their files."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from ...cluster.errors import InputError
from ...stages.engine.memory_work import names_of
from .coverage import Quality
from .files import stamp_of
from .manifest import without_audio
from .recordings import AudioRecord, refuse_repeats
from .roster import Enrolment, Roster, Speaker, shown
from .scoring import CachedUtterances, Scoring

MOST_PEERS = 48  # of those enrolled, and as many again of the unlabelled recordings
# A model is told from its peers by identity, so threads must not each load their own copy.
_LOADING = Lock()


@dataclass(frozen=True, eq=False)
class Voice:
    """One side of a trial: a speaker's model, or the audio that a caller gave."""

    name: str
    speech: CachedUtterances
    audio: tuple[AudioRecord, ...]
    quality: Quality

    @property
    def seconds(self) -> float:
        return sum(each.speech_seconds for each in self.audio)


def enrolment_of(voice: Voice, scoring: Scoring, system: str) -> Enrolment:
    kept, tables = scoring.saved_form(scoring.essentials(voice.speech, with_sums=True))
    now = datetime.now(UTC).isoformat(timespec="seconds")
    speaker = Speaker(voice.name, now, voice.audio, dict(voice.speech.labels))
    names = [*names_of(voice.speech.group)]
    return Enrolment(speaker, system, names, kept, tables, dict(voice.quality))


def extended(old: Voice, new: Voice, scoring: Scoring) -> Voice:
    """The model of both the earlier speech, whose audio is gone, and the new."""
    refuse_repeats(audio := old.audio + new.audio)
    try:
        speech = scoring.joined(new.speech, old.speech)
    except InputError:
        raise InputError(
            f"the model of {shown(old.name)} does not keep what it takes to add to it. Give all of "
            "their recordings, with --replace."
        ) from None
    share = new.seconds / (old.seconds + new.seconds)
    quality = {
        name: share * value + (1 - share) * old.quality.get(name, value)
        for name, value in new.quality.items()
    }
    return replace(old, speech=speech, audio=audio, quality=quality)


class LoadedModels:
    """A roster's models, each of which is read again only when its file has changed."""

    def __init__(self, roster: Roster, system: str) -> None:
        self.roster, self._system = roster, system
        self._loaded: dict[Path, tuple[tuple[int, ...], Voice]] = {}

    def named(self, name: str, scoring: Scoring) -> Voice:
        if not (model := self._model(self.roster.file_of(name), scoring)):
            raise self.roster.unknown(name)
        return model

    def every(self, scoring: Scoring) -> list[Voice]:
        return [model for file in self._files() if (model := self._model(file, scoring))]

    def peers(self, scoring: Scoring) -> list[Voice]:
        """The first by the hashes of their names. One whose file is unusable is nobody's peer."""
        found = []
        for file in self._files()[:MOST_PEERS]:
            with suppress(InputError):
                found.append(self._model(file, scoring))
        return [model for model in found if model]

    def _files(self) -> list[Path]:
        with _LOADING:
            files, loaded = self.roster.files(), self._loaded
            self._loaded = {file: loaded[file] for file in files if file in loaded}
        return files

    def _model(self, file: Path, scoring: Scoring) -> Voice | None:
        with _LOADING:
            return self._loaded_or_read(file, scoring)

    def _loaded_or_read(self, file: Path, scoring: Scoring) -> Voice | None:
        stamp = stamp_of(file)
        if (loaded := self._loaded.get(file)) and loaded[0] == stamp:
            return loaded[1]
        if not (found := self.roster.read(file)):
            return None
        speaker = found.speaker
        if found.system != self._system:
            raise InputError(
                f"{shown(speaker.name)} ({file}) was enrolled in another system, whose "
                "models this one cannot use. Enrol them again, with --replace."
            )
        memory = scoring.restored(found.kept, found.tables)
        speech = CachedUtterances(without_audio(found.names), memory, speaker.labels)
        model = Voice(speaker.name, speech, speaker.audio, found.quality)
        self._loaded[file] = stamp, model
        return model
