"""A corpus's tables: reading them as people save them, checking them, and writing our own."""

from .corpus import (
    Corpus,
    check_audio,
    check_copies,
    read_corpus,
    read_utterances,
    with_voice_tracks,
)
from .problems import Problems
from .tables import Table, read_table
from .trials import read_trials
from .writing import write_table

__all__ = [
    "Corpus",
    "Problems",
    "Table",
    "check_audio",
    "check_copies",
    "read_corpus",
    "read_table",
    "read_trials",
    "read_utterances",
    "with_voice_tracks",
    "write_table",
]
