"""From a recording's samples to the stretches in which one of its channels holds speech."""

from collections.abc import Iterable

import numpy as np

from ..frontend.cepstra import filter_outputs
from .echo import Side, only_echo
from .features import ANALYSIS
from .masks import mask_of, runs, stretches_of, widened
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
    speech = own.speech.copy()
    for number, other in enumerate(powers):
        if number != channel and speech.any():
            speech &= ~only_echo(own, Side(other, speech_frames(network.log_odds(other))))
    if (speech != own.speech).any() and speech.any():
        speech = _without_faint_runs(speech, own.powers.sum(axis=0))
    stretches = stretches_of(speech, SHIFT, WINDOW)
    return stretches[stretches[:, 1] - stretches[:, 0] > (SHORTEST - 0.5) * SHIFT]


def _without_faint_runs(speech: np.ndarray, energy: np.ndarray) -> np.ndarray:
    """Removing an echo leaves scraps of its edges, which lie far below the side's own speech."""
    found, least = runs(speech), FAINT * np.quantile(energy[speech], 0.95)
    is_loud = [energy[first:after].max() >= least for first, after in found.tolist()]
    return mask_of(found[is_loud], len(speech))


def speech_frames(log_odds: np.ndarray) -> np.ndarray:
    """The runs of frames that clearly are speech, and the doubtful frames beside them."""
    found = runs(log_odds > 0)
    totals = np.concatenate([[0], np.cumsum(log_odds, dtype=float)])
    of_runs = totals[found[:, 1]] - totals[found[:, 0]]
    least = min(LEAST_TOTAL, TOTAL_A_FRAME * len(log_odds))
    clear = mask_of(found[of_runs >= least], len(log_odds))
    return widened(clear, REACH) & (log_odds > LEAST_LOG_ODDS)
