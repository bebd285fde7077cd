"""What the reader of each audio format provides, and the limits that all of them keep to."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...cluster.errors import InputError
from ..formats.files import FormatError

MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 1000, 768_000
MAX_HOURS = 48
MAX_FLOAT_SAMPLE = 2.0**31  # some programs write floats on the scale of integers
OVERSHOOT_SECONDS = 0.5  # an end this far past the file's is clipped, as Kaldi does
PIECE_VALUES = 1 << 18
CHANNEL_NAMES = {"a": 0, "b": 1}  # each spelling's channel, from 0. Spreadsheets write 1 as 1.0.
CHANNEL_NAMES |= {f"{number}{end}": number - 1 for number in range(1, 100) for end in ("", ".0")}
Seconds = float | None
warn_once = cache(logging.getLogger(__name__).warning)  # a file is opened for each span


@dataclass(frozen=True)
class AudioInfo:
    rate: int
    channels: int
    samples: int  # in each channel

    @property
    def seconds(self) -> float:
        return self.samples / self.rate


@dataclass(frozen=True)
class OpenAudio:
    """An open file. Its pieces are (samples, channels): signed integers, or float32."""

    rate: int
    channels: int
    samples: int | None  # None if the header does not tell
    read_all: Callable[[], Iterator[np.ndarray]]
    # From a first sample to before a last. None if decoding has to start at the beginning.
    read_span: Callable[[int, int], Iterator[np.ndarray]] | None = None
    # Finds a length that the header does not give without decoding, or else returns None.
    count_samples: Callable[[], int | None] = lambda: None

    def __post_init__(self) -> None:
        check_layout(self.rate, self.channels)
        check_length((self.samples or 0) / self.rate)
        if self.samples is not None and self.samples <= 0:
            raise FormatError("holds no samples")

    def check_channel(self, channel: int) -> None:
        if not 0 <= channel < self.channels:
            raise FormatError(f"has no channel {channel + 1}: it has {self.channels}")

    def read(self, start: Seconds, end: Seconds) -> Iterator[np.ndarray]:
        if not (self.samples and self.read_span):
            return self.read_all()
        span = span_in_samples(self.samples, self.rate, start, end)
        return self.read_all() if span == (0, self.samples) else self.read_span(*span)


def channel_number(name: int | str) -> int:
    """Returns the channel, from 0, that a user means by --channel."""
    if (number := CHANNEL_NAMES.get(str(name).lower())) is None:
        raise InputError(f"--channel {name} is not A, B or a number from 1.")
    return number


def span_in_samples(count: int, rate: int, start: Seconds, end: Seconds) -> tuple[int, int]:
    """Returns a span's first sample and the one after its last, rounded as Kaldi rounds."""
    seconds = count / rate
    start, end = start or 0.0, seconds if end is None else end
    if 0 <= start < end and start < seconds:
        first, last = (int(min(time, seconds) * rate + 0.5) for time in (start, end))
        if first < last:
            return first, last
    raise FormatError(f"has no samples from {start:g} to {end:g} s: it lasts {seconds:g} s")


def check_layout(rate: float, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise FormatError(f"its rate is {rate:g} Hz, outside the limits {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise FormatError(f"has {channels} channels, outside the limits 1 to {MAX_CHANNELS}")


def check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise FormatError(f"its length is over the limit of {MAX_HOURS} hours; split it")


def checked_floats(piece: np.ndarray) -> np.ndarray:
    if not np.abs(piece).max(initial=0) <= MAX_FLOAT_SAMPLE:
        raise FormatError("is damaged: some samples are huge, infinite or not numbers")
    return piece


def piece_sizes(samples: int, channels: int) -> Iterator[int]:
    size = PIECE_VALUES // channels
    return (min(size, samples - done) for done in range(0, samples, size))


def cut_short(found: float, promised: float, unit: str = "samples") -> FormatError:
    return FormatError(
        f"is cut short or damaged: it holds {found} of the {promised} {unit} "
        "that its header promises; copy it again"
    )
