"""An encoder's vectors: for utterances, for models and tests, and for windows of a recording."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import groupby, islice

import numpy as np

from ...cluster.errors import UnusableError
from ...kernels.scoring import unit_length
from ..audio.reading import read_once
from ..data.utterances import Channels, Utterance
from ..frontend.frames import Frames
from ..items import Arrays, Collection, Item, Stored
from ..products import Vectors
from .front_ends import FrontEnd
from .network import Network, loaded_network

BATCH_FRAMES = 1200  # of windows that pass through the network together
LONGEST_DECODED_ONCE = 300  # seconds over all channels, which are held at the file's own rate


class Encoder(Collection[Arrays], tag="encoder"):
    """An utterance's "vector" at length 1, and its "seconds" of speech.

    Speech is joined end to end and cut into equal pieces, so memory does not grow with its length.
    """

    kept = True
    per_utterance = True

    form: Stored
    front_end: FrontEnd
    speech: Frames  # for their speech detection alone
    piece_seconds: float
    provider: str

    @cached_property
    def network(self) -> Network:
        return loaded_network(self.form.arrays, self.front_end, self.provider)

    def compute(self, item: Item) -> Arrays:
        item = Item(item.cache, (_decoded_once(item.utterance),))
        frames = self.speech_frames(item)
        seconds = len(frames) * self.speech.timing[0]
        edges = np.linspace(
            0, len(frames), int(np.ceil(seconds / self.piece_seconds)) + 1, dtype=int
        )
        pieces = self.of_windows(item, frames, np.column_stack([edges[:-1], edges[1:]]))
        return {"vector": unit_length(pieces.mean(axis=0)), "seconds": np.array(seconds)}

    def speech_frames(self, item: Item) -> np.ndarray:
        """The indices of the frames that it encodes. Raises UnusableError if they are too few."""
        item[self.speech]
        return self.speech.speech_frames(item)

    def of_windows(self, item: Item, frames: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """A vector (N, V) at length 1 for each window, in one pass over the utterance's audio.

        `frames` are rising indices of frames, and a row of `windows` (N, 2) stands for
        `frames[first:after]`. Windows may overlap, and must be in order of their starts.
        """
        rows = self.front_end.rows(item.utterance.chunks(self.front_end.rate))
        found = []
        for length, alike in groupby(_windows(_chosen(rows, frames), windows), len):
            while batch := [*islice(alike, max(1, BATCH_FRAMES // length))]:
                found.append(self.network.vectors(np.stack(batch)))
        if not np.isfinite(vectors := np.concatenate(found)).all():
            raise UnusableError(
                "the encoder gives no finite vector for it, as when it is too short"
            )
        return vectors


class EncoderVectors(Vectors, tag="encoder_vectors"):
    """A model's or test's vector is the mean of its utterances', by their seconds of speech."""

    encoder: Encoder

    def compute(self, item: Item) -> Arrays:
        found = [*item.values(self.encoder)]
        total = np.sum([each["vector"] * np.float32(each["seconds"]) for each in found], axis=0)
        return {"vector": unit_length(total)}


def _decoded_once(utterance: Utterance) -> Utterance:
    """The detector and the network hear it at different rates, and decoding can outweigh both."""
    is_short = utterance.seconds * utterance.n_channels <= LONGEST_DECODED_ONCE
    if not is_short or utterance.source or utterance.effect:
        return utterance.cached()
    span = {"start": utterance.start, "end": utterance.end}
    at_rate = read_once(utterance.path, channel=utterance.channel, **span)

    @cache
    def source(rate: int) -> Channels:
        return Channels([*at_rate(rate)], utterance.channel, utterance.n_channels)

    return utterance._replace(source=source)


def _chosen(batches: Iterable[np.ndarray], frames: np.ndarray) -> Iterator[np.ndarray]:
    first = 0
    for batch in batches:
        start, end = np.searchsorted(frames, [first, first + len(batch)])
        yield batch[frames[start:end] - first]
        first += len(batch)


def _windows(batches: Iterator[np.ndarray], windows: np.ndarray) -> Iterator[np.ndarray]:
    held, offset = next(batches), 0
    for first, after in windows.tolist():
        while offset + len(held) < after:
            dropped = min(first - offset, len(held))
            held, offset = np.concatenate([held[dropped:], next(batches)]), offset + dropped
        yield held[first - offset : after - offset]
