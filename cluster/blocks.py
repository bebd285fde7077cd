"""Dealing work into blocks, by a rule that knows nothing of the workers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

Thing = TypeVar("Thing")

ROUNDING = 1e-9  # must not double the count when the limit divides the total


def deal(things: Sequence[Thing], weights: ArrayLike, limit: float) -> list[Sequence[Thing]]:
    """Cuts `things` into runs of equal weight, of about `limit` at most.

    Their number is a power of two, so that the usual numbers of workers finish a round together.
    """
    if not things:
        return []
    ends = np.cumsum(weights)
    n_blocks = 2 ** max(0, math.ceil(math.log2(max(ends[-1] / limit, 1)) - ROUNDING))
    middles = ends - np.asarray(weights) / 2
    cuts = np.searchsorted(middles, np.arange(1, n_blocks) * ends[-1] / n_blocks).tolist()
    return [things[start:end] for start, end in pairwise([0, *cuts, len(things)]) if start < end]
