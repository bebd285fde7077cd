"""Decodes shorten (Robinson, 1994), the lossless coding inside many of the LDC's SPHERE files.

A stream is a series of commands. Most give one block of one channel, as Rice-coded errors of a
prediction from earlier samples. It has no index, so it is decoded from its start.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .compile.jit import helper, kernel
from .compile.simd import leading_zeros

MAX_BLOCK = 65535  # encoders use 256
MAX_ORDER = 64  # encoders use 0 to 16
MAX_MEANS = 1024  # encoders use 0 or 4
MAX_SKIPPED = 1024
MAX_SHIFT = 32
MAX_WIDTH = 24  # of a Rice code's fixed part; the errors of 16-bit samples need 19
WINDOW_BYTES = 1 << 19  # holds the largest block
PIECE_VALUES = 1 << 18

PCM_TYPES, MU_LAW_TYPES = (3, 5), (0, 8)
DIFF0, DIFF1, DIFF2, DIFF3, QUIT, BLOCK_SIZE, BIT_SHIFT, LPC, ZEROS = range(9)
# The widths of a command's fields. Of Python's integers, numba would compile a reader for each.
FIELD_BITS: Any = np.int64(2)
WIDTH_BITS: Any = np.int64(3)
WEIGHT_BITS: Any = np.int64(6)
# Where decoding stands: the entries of `cursor`.
POSITION, BLOCK, SHIFT, CHANNEL, FILLED = range(5)
# Why the kernel returned.
ENDED, FULL, STARVED, DAMAGED, OVERSIZED = range(5)

_CUT_SHORT = "the shorten stream is cut short or damaged"
_DAMAGED = "the shorten stream is damaged"


@dataclass(frozen=True)
class _Preamble:
    sample_type: int
    channels: int
    block: int
    order: int
    means: int


class _Window:
    """The part of the stream being decoded, as 64-bit words followed by two of zeros."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._data = read, b""
        self.advance(0)

    def advance(self, position: int) -> int:
        """Drops the words before a bit position and reads on. Returns the count of new bytes."""
        kept = self._data[position // 64 * 8 :]
        self._data = kept + self._read(WINDOW_BYTES - len(kept))
        self.end = len(self._data) // 4 * 32  # encoders write whole 32-bit words
        padded = self._data + bytes(16 + -len(self._data) % 8)
        self.words = np.frombuffer(padded, ">u8").astype(np.uint64)
        return len(self._data) - len(kept)


def decode(read: Callable[[int], bytes], *, channels: int, mu_law: bool) -> Iterator[np.ndarray]:
    """Yields int16 (samples, channels) pieces: PCM samples, or the code bytes of mu-law.

    `read(n)` gives the stream's next n bytes. Raises ValueError if the stream is cut short,
    damaged, past a limit, or not of the channels and coding expected.
    """
    magic = read(5)
    if magic not in (b"ajkg\x01", b"ajkg\x02"):
        raise ValueError("the data does not begin as shorten of version 1 or 2 does")
    window = _Window(read)
    preamble, position = _read_preamble(window)
    _check(preamble, channels, mu_law)
    cursor = np.array([position, preamble.block, 0, 0, 0], np.int64)
    history = np.zeros((channels, max(3, preamble.order)), np.int64)
    means = np.zeros((channels, preamble.means), np.int64)
    codes = _mu_law_codes(preamble.sample_type) if mu_law else np.empty((0, 256), np.int16)
    scratch = np.empty(MAX_ORDER + MAX_BLOCK, np.int64), np.empty(MAX_ORDER, np.int64)
    state = magic[4], cursor, history, means, codes, *scratch
    status = FULL
    while status != ENDED:
        piece = np.empty((PIECE_VALUES // channels + MAX_BLOCK, channels), np.int16)
        cursor[FILLED] = 0
        while (status := _decode_blocks(window.words, window.end, *state, piece)) == STARVED:
            if not window.advance(int(cursor[POSITION])):
                raise ValueError(_CUT_SHORT)
            cursor[POSITION] %= 64
        if status == DAMAGED:
            raise ValueError(_DAMAGED)
        if status == OVERSIZED:
            raise ValueError(f"a shorten block is over the limit of {MAX_BLOCK} samples")
        yield piece[: cursor[FILLED]]


def _read_preamble(window: _Window) -> tuple[_Preamble, int]:
    """Also returns the bit position of the first command."""
    position, numbers = 0, []
    for _ in range(6):
        width, position = _read_number(window.words, position, window.end, FIELD_BITS)
        number, position = _read_number(window.words, position, window.end, min(width, 32))
        if position > window.end or width > 32:
            raise ValueError(_CUT_SHORT)
        numbers.append(number)
    *preamble, skipped = numbers
    if skipped > MAX_SKIPPED:
        raise ValueError(f"shorten skips {skipped} bytes, over the limit of {MAX_SKIPPED}")
    for _ in range(skipped):
        _, position = _read_number(window.words, position, window.end, 7)
    if position > window.end:
        raise ValueError(_CUT_SHORT)
    return _Preamble(*preamble), position


def _check(preamble: _Preamble, channels: int, mu_law: bool) -> None:
    if preamble.sample_type not in (MU_LAW_TYPES if mu_law else PCM_TYPES):
        coding = "mu-law" if mu_law else "16-bit PCM"
        raise ValueError(f"shorten's sample type {preamble.sample_type} is not {coding}")
    if preamble.channels != channels:
        raise ValueError(f"shorten has {preamble.channels} channels and the header {channels}")
    for name, value, least, most in (
        ("block size", preamble.block, 1, MAX_BLOCK),
        ("predictor order", preamble.order, 0, MAX_ORDER),
        ("count of means", preamble.means, 0, MAX_MEANS),
    ):
        if not least <= value <= most:
            raise ValueError(f"shorten's {name} is {value}, outside the limits {least} to {most}")


@cache
def _mu_law_codes(sample_type: int) -> np.ndarray:
    """(shift, value + 128): the code byte, or -1. A value ranks the levels that a shift leaves."""
    steps = np.arange(128)
    levels = ((16 + (steps & 15)) << (steps >> 4)) - 16
    codes = np.full((MAX_SHIFT + 1, 256), -1, np.int16)
    for shift, row in enumerate(codes):
        kept = steps[levels % (1 << shift) == 0]
        negative = kept if sample_type == 8 else kept[1:]
        row[128 : 128 + len(kept)] = 255 - kept
        row[128 - len(negative) : 128] = 127 - negative[::-1]
        if sample_type == 0:
            row[0] = 127
    return codes


@helper
def _peek(words: np.ndarray, position: int) -> np.uint64:
    """The 64 bits from a position."""
    index, used = np.uint64(position >> 6), np.uint64(position & 63)
    following = words[index + np.uint64(1)] >> np.uint64(1)
    return (words[index] << used) | (following >> (np.uint64(63) - used))


@kernel
def _read_number(words: np.ndarray, position: int, end: int, width: int) -> tuple[int, int]:
    """A Rice code (zeros, a one, then `width` <= 32 bits) and the position after it.

    Every read starts before `end`. A position past `end` says that the code was not all there.
    """
    start = position
    while position < end and _peek(words, position) == 0:
        position += 64
    if position >= end:
        return 0, end + 1
    position += leading_zeros(_peek(words, position))
    if position >= end:
        return 0, end + 1
    with_one = np.int64(_peek(words, position) >> np.uint64(63 - width))
    return int(with_one + ((position - start - 1) << width)), position + 1 + width


@helper
def _read_errors(
    words: np.ndarray, position: int, end: int, width: int, values: np.ndarray, stop: int
) -> int:
    """Fills `values[MAX_ORDER:stop]` with signed Rice codes. Returns the position after them."""
    index = MAX_ORDER
    while index < stop:
        if position >= end:
            return end + 1
        # Take every code that lies in the next 63 bits from a register.
        bits, used = _peek(words, position), 0
        while index < stop:
            zeros = leading_zeros(bits | np.uint64(1))
            length = zeros + width + 1
            if used + length > 63:
                break
            code = np.int64(bits >> np.uint64(64 - length)) + ((zeros - 1) << width)
            values[np.uint64(index)] = (code >> 1) ^ -(code & 1)
            bits <<= np.uint64(length)
            used += length
            index += 1
        position += int(used)
        if used == 0:
            code, position = _read_number(words, position, end, width)
            values[index] = (code >> 1) ^ -(code & 1)
            index += 1
    return position


@helper
def _add_polynomial(values: np.ndarray, stop: int, command: int, mean: int) -> None:
    """Turns errors into samples by summing them once, twice or three times."""
    last = values[MAX_ORDER - 1]
    step = last - values[MAX_ORDER - 2]
    bend = step - (values[MAX_ORDER - 2] - values[MAX_ORDER - 3])
    for index in range(MAX_ORDER, stop):
        error = values[index]
        bend = error + bend if command == DIFF3 else error
        step = bend + step if command >= DIFF2 else error
        last = step + last if command >= DIFF1 else error + mean
        values[index] = last


@helper
def _add_lpc(
    values: np.ndarray, stop: int, weights: np.ndarray, order: int, mean: int, rounding: int
) -> None:
    for index in range(MAX_ORDER, stop):
        total = rounding
        for lag in range(order):
            total += weights[lag] * (values[np.uint64(index - 1 - lag)] - mean)
        values[index] += mean + (total >> 5)


@helper
def _average(total: int, count: int, version: int) -> int:
    """Divides as C does, toward zero."""
    total += count // 2 if version == 2 else 0
    return total // count if total >= 0 else -(-total // count)


@helper
def _read_block(
    words: np.ndarray,
    position: int,
    end: int,
    command: int,
    version: int,
    mean: int,
    max_order: int,
    values: np.ndarray,
    weights: np.ndarray,
    stop: int,
) -> int:
    """Continues `values` up to `stop`. Returns the position after the block, or -1 if damaged."""
    if command == ZEROS:
        for index in range(MAX_ORDER, stop):
            values[index] = 0
        return position
    width, position = _read_number(words, position, end, WIDTH_BITS)
    order: Any = np.int64(0)
    if command == LPC:
        order, position = _read_number(words, position, end, FIELD_BITS)
    if width > MAX_WIDTH or order > max_order:
        return position if position > end else -1
    for lag in range(order):
        code, position = _read_number(words, position, end, WEIGHT_BITS)
        weights[lag] = (code >> 1) ^ -(code & 1)
    position = _read_errors(words, position, end, width + 1, values, stop)
    if command == LPC:
        _add_lpc(values, stop, weights, order, mean, 32 if version == 2 else 0)
    else:
        _add_polynomial(values, stop, command, mean)
    return position


@helper
def _write_block(
    values: np.ndarray, cursor: np.ndarray, codes: np.ndarray, piece: np.ndarray
) -> tuple[int, bool]:
    """Returns the sum of the block's values, and whether all of them are possible."""
    shift, channel, filled = cursor[SHIFT], np.uint64(cursor[CHANNEL]), cursor[FILLED]
    total, faults = 0, 0
    for index in range(cursor[BLOCK]):
        value = values[MAX_ORDER + index]
        total += value
        if len(codes):
            sample = codes[np.uint64(shift), (value + 128) & 255]
            faults |= ((value + 128) >> 8) | (sample >> 8)
        else:
            sample = value << shift
            faults |= ((value + 32768) | (sample + 32768)) >> 16
        piece[np.uint64(filled + index), channel] = sample
    return total, faults == 0


@helper
def _change_setting(
    words: np.ndarray, position: int, end: int, command: int, cursor: np.ndarray
) -> int:
    """Obeys BIT_SHIFT or BLOCK_SIZE. Returns a reason to stop, or -1."""
    number, position = _read_number(words, position, end, FIELD_BITS)
    if number > MAX_SHIFT:
        return STARVED if position > end else DAMAGED
    if command == BLOCK_SIZE:
        number, position = _read_number(words, position, end, number)
    if position > end:
        return STARVED
    if command == BLOCK_SIZE and (number == 0 or cursor[CHANNEL] != 0):
        return DAMAGED
    if number > MAX_BLOCK:
        return OVERSIZED
    cursor[BLOCK if command == BLOCK_SIZE else SHIFT] = number
    cursor[POSITION] = position
    return -1


@helper
def _recall(
    history: np.ndarray, means: np.ndarray, cursor: np.ndarray, version: int, values: np.ndarray
) -> int:
    """Puts the channel's last samples before its block, and returns its running mean."""
    channel, n_history, total = cursor[CHANNEL], history.shape[1], 0
    for index in range(n_history):
        values[MAX_ORDER - n_history + index] = history[channel, index]
    for index in range(means.shape[1]):
        total += means[channel, index]
    mean = _average(total, max(means.shape[1], 1), version)
    return mean >> cursor[SHIFT] if version == 2 else mean


@helper
def _remember(
    history: np.ndarray,
    means: np.ndarray,
    cursor: np.ndarray,
    version: int,
    values: np.ndarray,
    total: int,
) -> None:
    """Keeps the block's last samples and its mean, and turns to the next channel."""
    channel, block, n_history = cursor[CHANNEL], cursor[BLOCK], history.shape[1]
    for index in range(n_history):
        history[channel, index] = values[MAX_ORDER + block - n_history + index]
    newer = _average(total, block, version) << (cursor[SHIFT] if version == 2 else 0)
    for index in range(means.shape[1]):
        newer, means[channel, index] = means[channel, index], newer
    cursor[CHANNEL] += 1
    if cursor[CHANNEL] == len(history):
        cursor[CHANNEL] = 0
        cursor[FILLED] += block


@kernel
def _decode_blocks(
    words: np.ndarray,
    end: int,
    version: int,
    cursor: np.ndarray,
    history: np.ndarray,
    means: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    piece: np.ndarray,
) -> int:
    """Obeys commands until it has a reason to stop. One that runs past `end` changes nothing."""
    while cursor[FILLED] + cursor[BLOCK] <= len(piece):
        command, position = _read_number(words, cursor[POSITION], end, FIELD_BITS)
        if position > end:
            return STARVED
        if command == QUIT or command > ZEROS:
            return ENDED if command == QUIT and cursor[CHANNEL] == 0 else DAMAGED
        if command == BLOCK_SIZE or command == BIT_SHIFT:  # noqa: SIM109
            reason = _change_setting(words, position, end, command, cursor)
            if reason >= 0:
                return reason
            continue
        mean = _recall(history, means, cursor, version, values)
        max_order, stop = history.shape[1], MAX_ORDER + cursor[BLOCK]
        position = _read_block(
            words, position, end, command, version, mean, max_order, values, weights, stop
        )
        if position > end or position < 0:
            return STARVED if position > end else DAMAGED
        total, possible = _write_block(values, cursor, codes, piece)
        if not possible:
            return DAMAGED
        _remember(history, means, cursor, version, values, total)
        cursor[POSITION] = position
    return FULL
