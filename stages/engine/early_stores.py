"""Looking again at what early versions of segvox stored about recordings.

They filed a passing read error as damage, read fewer formats, and read some files only in part.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from ...cluster.errors import UnusableError
from ...cluster.keys import key_of
from ...cluster.retrying import patiently
from ...cluster.storage.index import StoreIndex
from ..audio import probe
from ..data.dataset import Dataset
from ..data.utterances import Utterance


class EarlyProbes:
    """Takes the early entries out of the index of recordings, so that they are probed again."""

    def __init__(self, index: StoreIndex, result_group: str) -> None:
        self._lengths: dict[str, int] = {}  # in samples, by the hash of the content
        index.load(result_group, is_mistaken=lambda note: True)
        has_any = index.has_mistake(result_group)
        self.stamps = {*index.store.listing(result_group, self._note_length)} if has_any else set()

    def _note_length(self, note: Sequence[Any]) -> bool:
        content, info = note
        if info:
            self._lengths[content] = info["samples"]
        return False

    def digest_for(self, content: str, info: dict[str, Any] | None) -> str:
        """Gives a new hash to a file that was read in part, so that its results are made anew."""
        if info and self._lengths.get(content, info["samples"]) != info["samples"]:
            return key_of(content, info["samples"])
        return content


class SecondOpinion:
    """Finds the recordings that a store calls damaged although they are sound."""

    def __init__(self, data: Dataset) -> None:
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
    try:
        for _ in utterance.chunks(probe(utterance.path).rate):
            pass
    except UnusableError:
        return False
    return True
