"""Runs a command in a new process, and measures its time, its memory and its store."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from pages import Rows

SEGVOX = Path(sys.executable).with_name("segvox")
CORES = len(os.sched_getaffinity(0))
SHORTEST_PAUSE = 0.05  # seconds between two readings
# The share of a core that each kind of reading may take, in a run that is timed and in one not.
TIMED_SHARE, UNTIMED_SHARE = 0.01, 0.25
MEMORY_HEADINGS = ("PSS, MB", "RSS, MB")


@dataclass(frozen=True)
class Call:
    seconds: float
    cpu_seconds: float
    printed: str


@dataclass(frozen=True)
class Peaks:
    """In bytes. Memory is summed over the processes: PSS counts shared pages once, RSS again."""

    pss: int
    rss: int
    store: int

    def megabytes(self) -> list[str]:
        return [f"{each / 1e6:,.0f}" for each in (self.pss, self.rss)]


def call(*command: object, environment: Mapping[str, str] | None = None) -> Call:
    began = time.perf_counter()
    return _finish(_start(command, environment or {}), began)


def watched(*command: object, store: Path | None = None, timed: bool = True) -> tuple[Call, Peaks]:
    """Also reads the memory and the store's size: seldom if the run is `timed`, or else often."""
    began, over = time.perf_counter(), threading.Event()
    process = _start(command, {})
    head, share = psutil.Process(process.pid), TIMED_SHARE if timed else UNTIMED_SHARE
    readings = (
        lambda: sum(each.memory_full_info().pss for each in (head, *head.children(True))),
        lambda: sum(each.memory_info().rss for each in (head, *head.children(True))),
        lambda: bytes_in(store) if store else 0,
    )
    with ThreadPoolExecutor(len(readings)) as threads:
        peaks = [threads.submit(_peak, read, share, over) for read in readings]
        try:
            ran = _finish(process, began)
        finally:
            over.set()
    return ran, Peaks(*(peak.result() for peak in peaks))


def cost_table(measured: Mapping[str, tuple[Call, Peaks]]) -> Rows:
    rows: Rows = [("command", "seconds", "processor seconds", *MEMORY_HEADINGS)]
    for name, (ran, peaks) in measured.items():
        rows.append((name, f"{ran.seconds:.1f}", f"{ran.cpu_seconds:.1f}", *peaks.megabytes()))
    return rows


def _start(command: tuple[object, ...], environment: Mapping[str, str]) -> subprocess.Popen[str]:
    # Installed packages have their bytecode, so the checkout may write its own.
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([*map(str, command)], text=True, env=variables, **streams)


def _finish(process: subprocess.Popen[str], began: float) -> Call:
    with process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(process.args)} failed:\n{printed}")
    return Call(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, printed)


def _peak(read: Callable[[], int], share: float, over: threading.Event) -> int:
    peak, pause = 0, SHORTEST_PAUSE
    while not over.wait(pause):
        began = time.thread_time()
        with suppress(psutil.Error):  # a process has just ended
            peak = max(peak, read())
        pause = max(SHORTEST_PAUSE, (time.thread_time() - began) / share)
    return peak


def bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        with suppress(FileNotFoundError):  # the run has just removed them
            total += sum(Path(parent, name).stat().st_size for name in names)
    return total


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()  # or the last run's writing would slow the next
    return folder
