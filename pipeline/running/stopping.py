"""Ending a run at Ctrl-C, at a batch system's SIGTERM, or when its terminal closes."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType


class Signalled(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(f"interrupted by {signal.Signals(number).name}")
        self.number = number


@contextmanager
def stopping_at_signals() -> Iterator[None]:
    """Unwinds the block, then exits without waiting for the tasks in this process's threads."""
    caught = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        caught.append(signal.SIGHUP)

    def stop(number: int, _: FrameType | None) -> None:
        for each in caught:  # a second signal does not wait for the tidying
            signal.signal(each, signal.SIG_DFL)
        raise Signalled(number)

    before = {each: signal.signal(each, stop) for each in caught}
    try:
        yield
    except Signalled as signalled:
        with suppress(OSError):
            message = f"segvox: {signalled}. The work so far is kept: run again to resume."
            print(message, file=sys.stderr, flush=True)
        os._exit(128 + signalled.number)
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
