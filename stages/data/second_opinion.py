"""Finding the recordings that a store calls damaged although they are sound.

Early versions of segvox filed a passing read error as damage, and read fewer formats.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ...cluster.errors import UnusableError
from ...cluster.retrying import patiently
from ..audio import probe, read_chunks
from .utterances import Utterance

if TYPE_CHECKING:
    from .dataset import Dataset


class SecondOpinion:
    def __init__(self, data: "Dataset") -> None:
        self._data = data
        self._is_sound: dict[str, bool] = {}  # by fingerprint

    def __call__(self, problems: Iterable[Sequence[str]]) -> bool:
        """Whether a result was made without an utterance that can be read after all."""
        return any(self._is_mistaken(fingerprint, why) for fingerprint, why in problems)

    @cached_property
    def _utterances(self) -> dict[str, Utterance]:
        """By fingerprint, and also by path, which is all that names a simulated copy's source."""
        return {
            key: each for each in self._data.utterances for key in (each.fingerprint, each.path)
        }

    def _is_mistaken(self, fingerprint: str, why: str) -> bool:
        path, _, complaint = why.partition(": ")  # only a reader's message begins with the path
        utterance = self._utterances.get(fingerprint) or self._utterances.get(path)
        if not (complaint and utterance):
            return False
        if utterance.fingerprint not in self._is_sound:
            self._is_sound[utterance.fingerprint] = patiently(_reads_through, utterance)
        return self._is_sound[utterance.fingerprint]


def _reads_through(utterance: Utterance) -> bool:
    path, span = utterance.path, {"start": utterance.start, "end": utterance.end}
    try:
        for _ in read_chunks(path, rate=probe(path).rate, channel=utterance.channel, **span):
            pass
    except UnusableError:
        return False
    return True
