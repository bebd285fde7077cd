"""The enrolled speakers: a file each, named by a hash, and replaced whole or not at all."""

import json
import unicodedata
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ...cluster.errors import InputError, suggestion
from .files import Tables, as_npz, changing, from_npz, replace_file, unless_damaged
from .manifest import Kept, by_name, sha256
from .recordings import AudioRecord

SPEAKERS, UNLABELLED = "speakers", "unlabelled"  # folders
NAMES_SUGGESTED = 10
OWN_FIELDS = ("system", "names", "kept", "quality")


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
    system: str  # the hash of the system that made it
    names: list[str]  # of its utterances, which no other enrolment shares
    kept: Kept  # see `Scoring.saved_form`
    tables: Tables
    quality: dict[str, float]  # see `quality_measures`


class Roster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def file_of(self, name: str) -> Path:
        return self.folder / f"{sha256(checked_name(name).encode(errors='surrogatepass'))[:32]}.npz"

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9a-f]" * 32 + ".npz"), key=str)

    def add(self, enrolment: Enrolment, *, replace: bool, extends: list[str] | None = None) -> None:
        """`extends` names the utterances of the model that this one was made from."""
        about = asdict(enrolment.speaker) | {name: getattr(enrolment, name) for name in OWN_FIELDS}
        text = np.frombuffer(json.dumps(about).encode(), np.uint8)
        content = as_npz({"about": [{"json": text}], **enrolment.tables})
        with changing(self.folder):
            if not replace:
                self.require_free(enrolment.speaker.name)
            file = self.file_of(enrolment.speaker.name)
            if extends and getattr(self.read(file), "names", None) != extends:
                name = shown(enrolment.speaker.name)
                raise InputError(f"the model of {name} was changed meanwhile. Add to it again.")
            replace_file(file, content)

    def replace_all(self, enrolments: list[Enrolment]) -> None:
        for each in enrolments:
            self.add(each, replace=True)
        with changing(self.folder):
            for file in {*self.files()} - {self.file_of(each.speaker.name) for each in enrolments}:
                file.unlink()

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
            about = {"quality": {}} | json.loads(tables.pop("about")[0]["json"].tobytes())
            own, audio = {name: about.pop(name) for name in OWN_FIELDS}, about.pop("audio")
            speaker = Speaker(audio=tuple(AudioRecord(**each) for each in audio), **about)
        return Enrolment(
            speaker, own["system"], own["names"], by_name(own["kept"]), tables, own["quality"]
        )

    def speakers(self) -> list[Speaker]:
        found = (each.speaker for each in map(self.read, self.files()) if each)
        return sorted(found, key=lambda speaker: speaker.name)

    def unknown(self, name: str) -> InputError:
        names = [shown(speaker.name) for speaker in self.speakers()]
        hint = suggestion(name, names) if names else "Nobody is: `segvox enrol` adds a speaker."
        if len(names) > NAMES_SUGGESTED and hint.startswith("Choose"):
            hint = "`segvox enrol SYSTEM --list` shows who is."
        return InputError(f"{shown(name)} is not enrolled. {hint}")


def checked_name(name: str) -> str:
    """Composes a name's accents, so that it is the same however a keyboard writes it."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a speaker's name is text that is not blank, unlike {name!r}.")
    return unicodedata.normalize("NFC", name)


def shown(text: str) -> str:
    """Escapes whatever a terminal would obey instead of printing."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
