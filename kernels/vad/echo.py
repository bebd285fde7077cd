"""Finding where one side of a call holds only the echo of the other side.

Levels alone cannot tell, since the two sides' gains differ. But an echo is the other side's
spectrum, delayed and scaled. The delay and the scale of each band are measured where the other side
talks alone, and whatever rises clearly above that prediction is this side's own speech.
"""

from typing import NamedTuple

import numpy as np

from .masks import moving_sum, widened

N_BANDS = 8
LONGEST_DELAY = 15  # frames: 0.3 s
FEWEST_FRAMES = 15  # of loud speech, from which a coupling is measured
# The couplings in the two directions multiply to the two sides' echo return losses, whatever their
# gains. For one talker at two microphones they multiply to about 1.
ROUND_TRIP = 10 ** (-14 / 10)
# Sound crosses a room in less than this many frames, so a copy that is so late and weak is an echo.
LATE, WEAK = 2, 10 ** (-6 / 10)
DECAY, TAIL = 0.6, 8  # of an echo's power in each frame, and the frames for which it is followed
MARGIN = 5.0  # 7 dB, by which own speech exceeds the echo and the noise in a band
TINY = np.float32(1e-12)


class Side(NamedTuple):
    powers: np.ndarray  # (filters, T)
    speech: np.ndarray  # (T,): where anybody's speech is heard, as an echo too


def only_echo(own: Side, other: Side) -> np.ndarray:
    """The frames (T,) of `own` in which it only echoes `other`. In double talk there are none."""
    heard, source = _in_bands(own.powers), _in_bands(other.powers)
    ratios = moving_sum(heard.sum(axis=0), 10) / moving_sum(source.sum(axis=0), 10)
    loud, own_loud = _loud(source, other.speech), _loud(heard, own.speech)
    if min(len(loud), len(own_loud)) < FEWEST_FRAMES:
        return np.zeros_like(own.speech)
    coupling, reverse = np.quantile(ratios[loud], 0.15), np.quantile(1 / ratios[own_loud], 0.15)
    alone = loud[ratios[loud] <= 3 * coupling]
    delay = _delay(heard, source, alone)
    if coupling * reverse > ROUND_TRIP and not (delay >= LATE and coupling < WEAK):
        return np.zeros_like(own.speech)

    echo = _spread(source, delay)
    alone = np.minimum(alone + delay, len(ratios) - 1)
    echo *= np.quantile(heard[:, alone] / echo[:, alone], 0.7, axis=1, keepdims=True)
    noise = 2 * np.quantile(heard, 0.1, axis=1, keepdims=True)
    rises = (heard > MARGIN * (echo + noise)).sum(axis=0) >= 2
    talks = moving_sum(rises, 3) >= 4
    talks = widened(~widened(~widened(talks, 10), 10) | talks, 4)  # with its gaps and its edges
    echoes = (echo > noise).any(axis=0) & widened(other.speech, delay + TAIL) & ~talks
    return widened(echoes, 12) & ~talks


def _in_bands(powers: np.ndarray) -> np.ndarray:
    return powers.reshape(N_BANDS, -1, powers.shape[1]).sum(axis=1) + TINY


def _loud(bands: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """The frames of speech that are within 13 dB of its peaks."""
    frames = np.flatnonzero(speech)
    if len(frames) < FEWEST_FRAMES:
        return frames
    energy = bands[:, frames].sum(axis=0)
    return frames[energy >= np.sort(energy)[-max(5, len(frames) // 50)] / 20]


def _delay(heard: np.ndarray, source: np.ndarray, frames: np.ndarray) -> int:
    """The delay in frames at which the two sides' levels keep the steadiest distance."""
    frames = frames[:: len(frames) // 500 + 1]
    later = np.minimum(frames + np.arange(LONGEST_DELAY + 1)[:, None], heard.shape[1] - 1)
    distances = np.log(heard[:, later] / source[:, None, frames])  # (bands, delays, frames)
    deviations = abs(distances - np.median(distances, axis=2, keepdims=True))
    return int(deviations.mean(axis=(0, 2)).argmin())


def _spread(source: np.ndarray, delay: int) -> np.ndarray:
    """The source delayed, give or take a frame, and ringing on as it would in a room."""
    n_frames = source.shape[1]
    padded = np.pad(source, ((0, 0), (delay + TAIL, 1)), constant_values=TINY)
    spread = padded[:, TAIL + 1 :][:, :n_frames].copy()
    for late in range(TAIL + 1):
        gain = np.float32(DECAY ** max(late - 1, 0))
        np.maximum(spread, gain * padded[:, TAIL - late :][:, :n_frames], out=spread)
    return spread
