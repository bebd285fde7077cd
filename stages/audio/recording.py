"""What the reader of each audio format provides, and the limits that all of them keep to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..formats.files import FormatError

MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 1000, 768_000
MAX_HOURS = 48
MAX_FLOAT_SAMPLE = 2.0**31  # some programs write floats on the scale of integers
OVERSHOOT_SECONDS = 0.5  # an end this far past the file's is clipped, as Kaldi does
PIECE_VALUES = 1 << 18
CHANNEL_NAMES = {"a": 0, "b": 1} | {
    spelling: number - 1 for number in range(1, 100) for spelling in (f"{number}", f"{number}.0")
}


@dataclass(frozen=True)
class AudioInfo:
    rate: int
    channels: int
    samples: int  # in each channel

    @property
    def seconds(self) -> float:
        return self.samples / self.rate


@dataclass(frozen=True)
class Recording:
    """An open file. Its pieces are (samples, channels): signed integers, or float32."""

    info: AudioInfo
    read_all: Callable[[], Iterator[np.ndarray]]
    # From a first sample to before a last. None if decoding has to start at the beginning.
    read_span: Callable[[int, int], Iterator[np.ndarray]] | None = None

    def __post_init__(self) -> None:
        check_layout(self.info.rate, self.info.channels)
        check_length(self.info.samples, self.info.rate)
        if self.info.samples <= 0:
            raise FormatError("holds no samples")


def check_layout(rate: float, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise FormatError(f"its rate is {rate:g} Hz, outside the limits {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise FormatError(f"has {channels} channels, outside the limits 1 to {MAX_CHANNELS}")


def check_length(samples: int, rate: int) -> None:
    if samples > MAX_HOURS * 3600 * rate:
        raise FormatError(f"its length is over the limit of {MAX_HOURS} hours; split it")


def checked_floats(piece: np.ndarray) -> np.ndarray:
    if not np.abs(piece).max(initial=0) <= MAX_FLOAT_SAMPLE:
        raise FormatError("is damaged: some samples are huge, infinite or not numbers")
    return piece


def piece_sizes(samples: int, channels: int) -> Iterator[int]:
    size = PIECE_VALUES // channels
    return (min(size, samples - done) for done in range(0, samples, size))


def cut_short(found: int, promised: int, unit: str = "samples") -> FormatError:
    return FormatError(
        f"is cut short or damaged: it holds {found} of the {promised} {unit} "
        "that its header promises; copy it again"
    )
