"""The settings of Python itself under which runs are quickest."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# This is more than a run imports. Searching those for garbage took a quarter of its start.
OBJECTS_BETWEEN_COLLECTIONS = 400_000
# Beside a busy thread, each of Dask's messages would otherwise wait 5 ms for the GIL.
SWITCH_SECONDS = 0.0005


@contextmanager
def tuned() -> Iterator[None]:
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)
