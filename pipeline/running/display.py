"""Showing the stages' progress: bars on a terminal, plain lines elsewhere and in the log."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING

from ...stages.engine.progress import Progress
from .amounts import as_duration

if TYPE_CHECKING:
    from rich.table import Table

log = logging.getLogger("segvox")

AUDIO = "(audio)"  # the step that reads the files. No stage can have this name
REFRESH_SECONDS = 0.2
SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def repeating(refresh: Callable[[], None]) -> Iterator[None]:
    """Calls `refresh` now and then from a thread, and once more at the end."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(REFRESH_SECONDS):
            refresh()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        refresh()


class Lines:
    """Logs each stage as it ends, and on the way too where there are no bars."""

    def __init__(self, stages: Mapping[str, Progress], *, on_the_way: bool) -> None:
        self._stages, self._on_the_way = stages, on_the_way
        self._width = max(map(len, stages))
        self._told: set[str] = set()
        self._failed: set[str] = set()  # which may yet be done, once the store is mended
        self._last = time.monotonic()

    def __call__(self) -> None:
        is_due = self._on_the_way and time.monotonic() - self._last > SECONDS_BETWEEN_LINES
        for name, stage in self._stages.items():
            if stage.state == "done" and name not in self._told:
                self._told.add(name)
                log.info("%s  %6.1f s  %s", name.ljust(self._width), stage.seconds, _counts(stage))
                for remark in stage.remarks:
                    log.info("  %s: %s", name, remark)
            elif stage.state == "failed" and name not in self._failed:
                self._failed.add(name)
                log.info("%s  %6.1f s  failed", name.ljust(self._width), stage.seconds)
            elif stage.state == "running" and is_due:
                self._last = time.monotonic()
                log.info("%s  %6.1f s  %s", name.ljust(self._width), stage.seconds, _outlook(stage))


@contextmanager
def bars(stages: Mapping[str, Progress]) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    with Live(console=console, get_renderable=lambda: _bars(stages), transient=True):
        yield


def _bars(stages: Mapping[str, Progress]) -> "Table":
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    for name, stage in stages.items():
        if stage.state == "running":
            table.add_row(name, ProgressBar(1, stage.share_done, width=30), _outlook(stage))
    return table


def _counts(stage: Progress) -> str:
    counts = {"computed": stage.computed, "reused": stage.reused}
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


def _outlook(stage: Progress) -> str:
    if stage.is_stalled:
        still = as_duration(stage.seconds_since_advance)
        return f"{stage.share_done:.0%}, no task has finished for {still}"
    if (left := stage.seconds_left) is None:
        return "starting"
    return f"{stage.share_done:.0%}, about {as_duration(left)} left"


@contextmanager
def showing(progress: Mapping[str, Progress], *, quiet: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if has_bars := sys.stderr.isatty() and not quiet:
            stack.enter_context(bars(progress))
        lines = Lines(progress, on_the_way=not has_bars)
        stack.enter_context(repeating(partial(copy_context().run, lines)))
        yield
