"""The enrolled speakers: a file each, named by a hash, and replaced whole or not at all."""

import json
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

import numpy as np

from ...cluster.errors import InputError, suggestion
from ...stages.engine.memory_work import names_of
from .loading import (
    Kept,
    Manifest,
    Tables,
    by_name,
    from_npz,
    sha256,
    stamp_of,
    unless_damaged,
    without_audio,
)
from .recordings import AudioRecord, refuse_repeats
from .scoring import Scoring, Voice
from .writing import as_npz, changing, replace_file

SPEAKERS, UNLABELLED = "speakers", "unlabelled"  # folders
NAMES_SUGGESTED = 10
MOST_PEERS = 48  # of those enrolled, and as many again of the unlabelled recordings
# A model is told from its peers by identity, so threads must not each load their own copy.
_LOADING = Lock()


@dataclass(frozen=True)
class Speaker:
    """An enrolled speaker: their name, when they were enrolled, and from which audio."""

    name: str
    enrolled: str  # when, in UTC
    audio: tuple[AudioRecord, ...]
    labels: dict[str, str]

    @property
    def speech_seconds(self) -> float:
        return sum(each.speech_seconds for each in self.audio)


@dataclass(frozen=True)
class Enrolment:
    """All that a speaker's file holds."""

    speaker: Speaker
    tables: Tables
    system: str  # the hash of the system that made it
    names: list[str]  # of its utterances, which no other enrolment shares
    kept: Kept  # see `Scoring.saved_form`
    quality: dict[str, float] = field(default_factory=dict)


class Roster:
    """A folder of speakers' files. Listing and removing them takes no scorer."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def file_of(self, name: str) -> Path:
        return self.folder / f"{sha256(checked_name(name).encode(errors='surrogatepass'))[:32]}.npz"

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9a-f]" * 32 + ".npz"), key=str)

    def remove(self, name: str) -> None:
        with changing(self.folder):
            if not self.file_of(name).exists():
                raise self.unknown(name)
            self.file_of(name).unlink()

    def require_free(self, name: str) -> None:
        if self.file_of(name).exists():
            raise InputError(
                f"{shown(name)} is enrolled already. Choose another name, or give all of their "
                "recordings with --replace."
            )

    def read(self, file: Path) -> Enrolment | None:
        """Reads a speaker's file, or gives None if it is not there."""
        try:
            content = file.read_bytes()
        except FileNotFoundError:
            return None
        cure = "Restore it from a copy, or delete it and enrol that speaker again."
        with unless_damaged(file, cure):
            tables = from_npz(content)
            about = json.loads(tables.pop("about")[0]["json"].tobytes())
            about["audio"] = tuple(AudioRecord(**each) for each in about["audio"])
            speaker = Speaker(*(about.pop(each.name) for each in fields(Speaker)))
            return Enrolment(speaker, tables, **about | {"kept": by_name(about["kept"])})

    def speakers(self) -> list[Speaker]:
        found = (each.speaker for each in map(self.read, self.files()) if each)
        return sorted(found, key=lambda speaker: speaker.name)

    def unknown(self, name: str) -> InputError:
        names = [shown(speaker.name) for speaker in self.speakers()]
        hint = suggestion(name, names) if names else "Nobody is: `segvox enrol` adds a speaker."
        if len(names) > NAMES_SUGGESTED and hint.startswith("Choose"):
            hint = "`segvox enrol SYSTEM --list` shows who is."
        return InputError(f"{shown(name)} is not enrolled. {hint}")


class LoadedModels(Roster):
    """A roster with its models, each of which is read again only when its file has changed."""

    def __init__(self, manifest: Manifest, subfolder: str, scoring: Scoring) -> None:
        super().__init__(manifest.folder.absolute() / subfolder)
        self._system, self._scoring = manifest.digest, scoring
        self._loaded: dict[Path, tuple[tuple[int, ...], Voice | None]] = {}

    def add(self, voice: Voice, *, replace: bool) -> Speaker:
        speaker, content = self._saved_form(voice)
        with changing(self.folder):
            if not replace:
                self.require_free(voice.name)
            replace_file(self.file_of(voice.name), content)
        return speaker

    def extend(self, old: Voice, new: Voice) -> Speaker:
        """Saves the model of both the earlier speech, whose audio is gone, and the new."""
        refuse_repeats(old.audio + new.audio)
        name, file = shown(old.name), self.file_of(old.name)
        try:
            both = self._scoring.joined(new, old)
        except InputError:
            raise InputError(
                f"the model of {name} does not keep what it takes to add to it. Give all of their "
                "recordings, with --replace."
            ) from None
        speaker, content = self._saved_form(both)
        with changing(self.folder):
            if getattr(self.read(file), "names", None) != [*names_of(old.group)]:
                raise InputError(f"the model of {name} was changed meanwhile. Add to it again.")
            replace_file(file, content)
        return speaker

    def replace_all(self, voices: Sequence[Voice]) -> None:
        contents = {self.file_of(each.name): self._saved_form(each)[1] for each in voices}
        with changing(self.folder):
            for file, content in contents.items():
                replace_file(file, content)
            for file in {*self.files()} - contents.keys():
                file.unlink()

    def named(self, name: str) -> Voice:
        if not (model := self._model(self.file_of(name))):
            raise self.unknown(name)
        return model

    def every(self) -> list[Voice]:
        return [*filter(None, map(self._model, self.files()))]

    def peers(self) -> list[Voice]:
        """The first by the hashes of their names. One whose file is unusable is nobody's peer."""
        found = []
        for file in self.files()[:MOST_PEERS]:
            with suppress(InputError):
                found.append(self._model(file))
        return [*filter(None, found)]

    def files(self) -> list[Path]:
        """It also forgets the models whose files are gone."""
        with _LOADING:
            files, loaded = super().files(), self._loaded
            self._loaded = {file: loaded[file] for file in files if file in loaded}
        return files

    def _model(self, file: Path) -> Voice | None:
        with _LOADING:
            stamp = stamp_of(file)
            if file not in self._loaded or self._loaded[file][0] != stamp:
                self._loaded[file] = stamp, self._restored(file)
            return self._loaded[file][1]

    def _restored(self, file: Path) -> Voice | None:
        if not (found := self.read(file)):
            return None
        speaker = found.speaker
        if found.system != self._system:
            raise InputError(
                f"{shown(speaker.name)} ({file}) was enrolled in another system, whose "
                "models this one cannot use. Enrol them again, with --replace."
            )
        group, memory = without_audio(found.names), self._scoring.restored(found.kept, found.tables)
        return Voice(group, memory, speaker.labels, speaker.audio, speaker.name, found.quality)

    def _saved_form(self, voice: Voice) -> tuple[Speaker, bytes]:
        kept, tables = self._scoring.saved_form(self._scoring.essentials(voice, with_sums=True))
        now = datetime.now(UTC).isoformat(timespec="seconds")
        speaker = Speaker(voice.name, now, voice.audio, dict(voice.labels))
        about = {"system": self._system, "names": names_of(voice.group), "kept": kept}
        text = json.dumps({**asdict(speaker), **about, "quality": voice.quality}).encode()
        return speaker, as_npz({"about": [{"json": np.frombuffer(text, np.uint8)}], **tables})


def checked_name(name: str) -> str:
    """Composes a name's accents, so that it is the same however a keyboard writes it."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a speaker's name is text that is not blank, unlike {name!r}.")
    return unicodedata.normalize("NFC", name)


def shown(text: str) -> str:
    """Escapes whatever a terminal would obey instead of printing."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
