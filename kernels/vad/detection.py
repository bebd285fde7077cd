"""From a recording's samples to the stretches in which one of its channels holds speech."""

from collections.abc import Iterable

import numpy as np

from ..compile.jit import lean_kernel
from ..frontend.cepstra import filter_outputs
from .echo import Side, only_echo
from .features import ANALYSIS
from .masks import mask_of, runs, stretches_of
from .network import Network

RATE = ANALYSIS.rate
SHIFT, WINDOW = ANALYSIS.shift / 1000, ANALYSIS.window / 1000  # seconds
SHORTEST = 6  # frames of a stretch
# Within some frames of clear speech, doubtful ones are mostly breaths and weak endings.
LEAST_LOG_ODDS, REACH = -3.0, 15
# A stretch's log odds must add up to this, so a doubtful or brief sound is no speech.
LEAST_TOTAL = 25.0
# A recording of under two seconds may be one word, and has less room for chance sounds.
TOTAL_A_FRAME = 0.25
FAINT = 10 ** (-25 / 10)  # of the energy of the loud frames


def detect_speech(
    chunks: Iterable[np.ndarray], network: Network, channel: int = 0, n_channels: int = 1
) -> np.ndarray:
    """The start and end (N, 2), in seconds, of each stretch of a channel's own speech.

    `chunks` are consecutive runs of float32 samples at RATE, each (samples, n_channels). What only
    echoes another channel is left out.
    """
    powers = filter_outputs(chunks, ANALYSIS, n_channels)
    own = Side(powers[channel], speech_frames(network.log_odds(powers[channel])))
    speech = own.speech
    for number, other in enumerate(powers):
        if number != channel and speech.any():
            speech = speech & ~only_echo(own, Side(other, speech_frames(network.log_odds(other))))
    if n_channels > 1 and (speech != own.speech).any() and speech.any():
        speech = _without_faint_runs(speech, own.powers.sum(axis=0))
    return stretches_of(speech, SHIFT, WINDOW, SHORTEST)


def _without_faint_runs(speech: np.ndarray, energy: np.ndarray) -> np.ndarray:
    """Removing an echo leaves scraps of its edges, which lie far below the side's own speech."""
    found, least = runs(speech), FAINT * np.quantile(energy[speech], 0.95)
    is_loud = [energy[first:after].max() >= least for first, after in found.tolist()]
    return mask_of(found[is_loud], len(speech))


def speech_frames(log_odds: np.ndarray) -> np.ndarray:
    """The runs of frames that clearly are speech, and the doubtful frames beside them."""
    near_clear = np.zeros(len(log_odds), bool)
    _mark_clear_runs(log_odds, min(LEAST_TOTAL, TOTAL_A_FRAME * len(log_odds)), near_clear)
    return near_clear & (log_odds > LEAST_LOG_ODDS)


@lean_kernel
def _mark_clear_runs(log_odds: np.ndarray, least: float, mask: np.ndarray) -> None:
    """Marks the runs of positive log odds that add up to `least`, and all within REACH of them."""
    first, total = 0, 0.0
    for t in range(len(log_odds) + 1):
        if t < len(log_odds) and log_odds[t] > 0:
            total += log_odds[t]
            continue
        if total >= least:
            for near in range(max(first - REACH, 0), min(t + REACH, len(mask))):
                mask[near] = True
        first, total = t + 1, 0.0
