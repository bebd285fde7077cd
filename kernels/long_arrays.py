"""Work on arrays with a value for each of millions of trials, without copies of their size.

NumPy's own calls would first widen small codes to eight bytes each.
"""

from collections.abc import Iterator

import numpy as np

AT_ONCE = 1 << 18


def parts(length: int) -> Iterator[slice]:
    """Yields slices that cover a long array, and whose temporary copies are small."""
    return (slice(start, start + AT_ONCE) for start in range(0, length, AT_ONCE))


def counts_of(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """(n_codes,): how often each code occurs."""
    counts = np.zeros(n_codes, int)
    for part in parts(len(codes)):
        counts += np.bincount(codes[part], minlength=n_codes)
    return counts


def grouped(codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The positions of code 0, then of code 1 and so on, as a stable `argsort` gives them.

    >>> codes = np.array([1, 0, 2, 0])
    >>> grouped(codes, counts_of(codes, 3)).tolist()
    [1, 3, 0, 2]
    """
    positions, next_free = np.empty(len(codes), np.uint32), counts.cumsum() - counts
    for part in parts(len(codes)):
        ranks = np.arange(len(own := codes[part]))
        keys = np.sort(own.astype(np.int64) << 32 | ranks)  # much faster than a stable sort
        here = np.bincount(own, minlength=len(counts))
        next_free += here
        shifts = next_free - here.cumsum()
        positions[shifts[keys >> 32] + ranks] = keys.astype(np.uint32) + part.start
    return positions
