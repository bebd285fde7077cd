"""Correcting a score by the same test's scores on other speakers from the user's own line.

A channel that the model and the test share raises and spreads a stranger's score. It does the same
to the test's scores on other people who were recorded through it, and that needs no labels.
"""

import math

import numpy as np

OUTLIER = 4.0  # robust deviations above the median, from which a peer is taken for the speaker
# Peers of both sexes spread more widely than the upper tail of their scores rises.
SPREAD_EXPONENT = 0.75
PRIOR_PEERS = 2  # the calibration's own deviation counts as that of so many


def corrected(score: float, peers: np.ndarray, stretches: np.ndarray) -> float:
    """Lowers a score as far as the peers' scores are higher or wider than they should be.

    All are in deviations from the mean that unrelated speakers have. `stretches` say how many times
    as reliable the model is as each peer, since a shift grows with that. The highest peer is left
    out, as it may be the true speaker. No score is ever raised.
    """
    if len(peers) < 2:
        return score
    median = np.median(peers)
    deviation = max(1.0, 1.48 * float(np.median(np.abs(peers - median))))
    kept = peers <= median + OUTLIER * deviation
    kept[peers.argmax()] = False
    others, count = peers[kept], np.count_nonzero(kept)
    shift = max(0.0, float(others @ np.maximum(stretches[kept], 1)) / (count + 1))
    variance = (count * others.var() + PRIOR_PEERS) / (count - 1 + PRIOR_PEERS)
    spread = max(1.0, math.sqrt(variance * (1 + 1 / (count + PRIOR_PEERS))))
    return min(score, (score - shift) / spread**SPREAD_EXPONENT)
