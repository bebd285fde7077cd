"""The timer that the benchmarks of kernels share."""

import math
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Key = TypeVar("Key")


def best_times(jobs: Mapping[Key, Callable[[], object]], n_rounds: int) -> dict[Key, float]:
    """Each job's least processor time. They take turns, so that a busy spell slows them all."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(n_rounds):
        for key, job in jobs.items():
            start = time.process_time()
            job()
            best[key] = min(best[key], time.process_time() - start)
    return best
