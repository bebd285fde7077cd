"""Another toolkit's embeddings, such as x-vectors, for the same back ends as our own vectors."""

from collections.abc import Hashable
from functools import cached_property, lru_cache

import numpy as np

from ...cluster.errors import InputError, UnusableError
from ...cluster.keys import key_of
from ..data.dataset import Dataset
from ..formats.files import is_place
from ..formats.ready_made import read_frames, read_vectors
from ..formats.text import composed
from ..frontend.sizes import common_size
from ..items import Arrays, Item
from ..products import Vectors
from ..stage import File, Stage
from ..work import Work

LARGEST_VALUE = 1e9  # squares and their sums stay far inside float32


class Embeddings(Vectors, tag="embeddings"):
    """A model's or test's vector is the mean of its utterances'."""

    file: str | None
    content: str  # a hash of the vectors and of the recordings that they stand for

    @cached_property
    def key(self) -> str:
        return f"embeddings-{key_of(self.version, self.content)}"

    def compute(self, item: Item) -> Arrays:
        return {"vector": np.stack([*item.each(self._of_utterance)]).mean(axis=0)}

    def _of_utterance(self, item: Item) -> np.ndarray:
        utterance = item.utterance
        if utterance.effect:
            raise InputError("ready-made vectors cannot be cut or degraded as audio is")
        if self.file is None:
            rows, _ = read_frames(utterance.path)
            if len(rows) != 1:
                raise UnusableError(f"it is a matrix of {len(rows)} rows, not a vector")
            vector = rows[0]
        elif (vector := _loaded(self.file, self.content).get(utterance.name)) is None:
            raise UnusableError(f"{self.file} has no vector for it")
        if not 0 < np.abs(vector).max(initial=0) < LARGEST_VALUE:
            raise UnusableError("its vector is all zeros, or has values that are huge or NaN")
        return vector


@lru_cache(4)
def _loaded(file: str, content: Hashable) -> dict[str, np.ndarray]:
    """Each worker reads the file once."""
    return _by_id(file)


def _by_id(file: str) -> dict[str, np.ndarray]:
    return {composed(name): vector for name, vector in read_vectors(file).items()}


class ReadVectorsStage(Stage):
    """Reads an embedding, such as an x-vector, for each utterance."""

    file: File | None = None
    """The file of vectors by utterance id: a Kaldi ark or scp, NumPy's npz, or a folder with an
    `ID.npy` for each. The corpus then needs no audio. By default, the corpus's paths are the
    vectors' places, such as `xvector.ark:1234`."""

    @property
    def needs_audio(self) -> bool:
        return self.file is None

    def check(self, data: Dataset) -> None:
        self._embeddings(data)

    def run(self, work: Work) -> Vectors:
        embeddings = self._embeddings(work.data)
        common_size(work, embeddings, work.data.utterances)
        return embeddings

    def _embeddings(self, data: Dataset) -> Embeddings:
        if self.file is None:
            if other := next((each for each in data.utterances if not is_place(each.path)), None):
                raise InputError(
                    f"{other.path} is no place in a Kaldi archive. Give a `file` of vectors."
                )
            return Embeddings(None, "")
        vectors = _by_id(str(self.file))
        if not any(each.name in vectors for each in data.utterances):
            raise InputError(
                f"{self.file} has none of the utterances: its ids are like {[*vectors][:2]}, and "
                f"the corpus's like {[each.name for each in data.utterances[:2]]}."
            )
        # Development trials may name utterances that the run's own do not.
        return Embeddings(str(self.file), key_of(vectors, self._by_recording(vectors, data)))

    def _by_recording(self, vectors: Arrays, data: Dataset) -> dict[str, str]:
        """A name for each recording. Results are filed by recording, so it has one vector."""
        names: dict[str, str] = {}
        for each in data.utterances:
            first = names.setdefault(each.fingerprint, each.name)
            if first != each.name and key_of(vectors.get(first)) != key_of(vectors.get(each.name)):
                raise InputError(
                    f"{first} and {each.name} are the same recording, and {self.file} gives "
                    "them different vectors. Give each utterance its own path or span."
                )
        return names
