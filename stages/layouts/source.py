"""What a layout's reader is told, and what it finds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd


@dataclass(frozen=True)
class Options:
    """The user's choices. Each is explained in `segvox prepare --help`."""

    seed: int = 0
    background_speakers: int | None = None
    enrol_sessions: int | None = None
    impostors: int = 200
    sample_tests: float = 1.0
    channel: str = ""
    features: bool = False
    tables: Path | None = None
    trials: tuple[Path, ...] = ()
    training: tuple[Path, ...] = ()
    keys: tuple[Path, ...] = ()
    training_columns: str = ""
    trial_columns: str = ""
    key_columns: tuple[str, ...] = ()
    nist_folders: tuple[tuple[Path, str], ...] = ()  # with their roles; they share the lists above


class Row(NamedTuple):
    """A row of utterances.tsv, as it will be written. An empty role is still to be chosen."""

    utterance: str
    path: str
    speaker: str
    session: str
    role: str = ""
    sex: str = ""
    channel: str = ""
    start: str = ""
    end: str = ""
    text: str = ""
    labels: str = ""
    as_background: str = ""
    phone: str = ""  # the telephone's number
    voices: str = ""


@dataclass(frozen=True)
class Source:
    """What one folder holds, or several once they are joined."""

    rows: list[Row]
    session_is: str  # what was taken for a session, for the summary
    trials: pd.DataFrame | None = None  # as `read_trials` gives them
    groups: dict[str, list[str]] = field(default_factory=dict)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # a file or id, and why
    notes: list[str] = field(default_factory=list)
    features: bool = False  # ready-made, in place of audio
    # The corpus's customs, for a protocol that we have to make.
    background_share: float = 1 / 3
    enrol_sessions: int | None = None

    @property
    def has_background(self) -> bool:
        return any(row.role == "background" for row in self.rows)

    def noting(self, note: str) -> Self:
        return replace(self, notes=[*self.notes, note])

    def without(self, is_unwanted: Callable[[Row], bool], why: str, by: str = "utterance") -> Self:
        """Leaves rows out, and lists each by one of its fields with the reason."""
        gone = [(getattr(row, by), why) for row in self.rows if is_unwanted(row)]
        rows = [row for row in self.rows if not is_unwanted(row)]
        return replace(self, rows=rows, left_out=self.left_out + gone)
