"""Channels that many recordings share, as all of a call centre's do."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...kernels import degradations
from ...kernels.channels import power_of
from .codecs import CODEC_RATE, CODECS, through
from .copies import PIECE_SECONDS, in_pieces

LEVEL = 0.05  # the root mean square at which audio enters and leaves a channel
DRAWS = {
    "room": degradations.draw_room,
    "noise": degradations.draw_noise,
    "babble": degradations.draw_babble,
    "tones": degradations.draw_tones,
    "band": degradations.draw_band,
    "tone": degradations.draw_tone,
    "suppressor": degradations.draw_suppressor,
    "compressor": degradations.draw_compressor,
}
# In the order in which they are dealt, so that even a few channels are of all sorts.
KINDS = (
    *("gsm", "room", "mp3", "noise", "babble", "silk", "band", "tones", "aac", "room"),
    *("suppressor", "adpcm", "noise", "vorbis", "compressor", "g723", "tone", "celt"),
)


@dataclass(frozen=True)
class SharedChannel:
    """An utterance's effect. `number` fixes the channel, and `seed` what differs within it.

    A `narrow` channel keeps only the telephone band. Any other treats the whole band as a narrow
    one treats that.
    """

    stable_tag: ClassVar[str] = "shared_channel"

    number: int
    narrow: bool
    seed: int

    @property
    def kind(self) -> str:
        return KINDS[self.number % len(KINDS)]

    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        degrade, rng = self._drawn(rate), np.random.default_rng(self.seed)
        for piece in in_pieces(chunks, PIECE_SECONDS * rate):
            yield _levelled(degrade(_levelled(piece), rng))

    def _drawn(self, rate: int) -> degradations.Degradation:
        if self.kind in CODECS:
            own_rate = rate if self.narrow else CODEC_RATE
            return lambda samples, rng: through(CODECS[self.kind], samples, own_rate)
        rng = np.random.default_rng(self.number)
        severity = (0.5 + 0.618 * self.number) % 1  # evenly spread, however few there are
        if self.kind == "band" and not self.narrow:
            rate = CODEC_RATE
        return DRAWS[self.kind](rate, rng, severity)


def _levelled(samples: np.ndarray) -> np.ndarray:
    return (samples * (LEVEL / power_of(samples) ** 0.5)).astype(np.float32)
