"""Real `dask scheduler` and `dask worker` processes, for the benchmarks and tests to disturb."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

PROGRAMS = Path(sys.executable).parent
LOOPBACK = "127.0.0.1"
PATIENCE = 400  # seconds, for a very busy machine


def wait_until(condition: Callable[[], Any], seconds: float = PATIENCE) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {condition}")
        time.sleep(0.02)
    return result


class Process(subprocess.Popen[bytes]):
    """The leader of a process group, whose output goes to a file."""

    def __init__(
        self, command: Sequence[object], log: Path, environment: Mapping[str, str]
    ) -> None:
        self.log = log
        with log.open("wb") as file:
            super().__init__(
                [*map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                cwd=log.parent,
                env={**os.environ, **environment},
                process_group=0,
            )

    @property
    def output(self) -> str:
        return self.log.read_text("utf-8", "replace")

    def wait_to_say(self, text: str) -> None:
        wait_until(lambda: text in self.output or self.poll() is not None)
        if text not in self.output:
            raise RuntimeError(f"{self.args} ended without saying {text!r}:\n{self.output}")

    def end(self) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()


class Daemons:
    """Kills all that it started when it is left. A `prefix` is a command to run another within."""

    def __init__(self, folder: Path, **environment: str) -> None:
        self.folder = folder
        self.environment = {"DASK_TEMPORARY_DIRECTORY": str(folder), **environment}
        self.address = ""
        self._started: list[Process] = []

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._started):
            process.end()

    def start(self, *command: object, **environment: str) -> Process:
        log = self.folder / f"{len(self._started)}.log"
        self._started.append(Process(command, log, {**self.environment, **environment}))
        return self._started[-1]

    def scheduler(
        self, *options: object, host: str = LOOPBACK, prefix: Sequence[object] = ()
    ) -> Process:
        file = self.folder / f"scheduler-{len(self._started)}.json"
        listening = ["--port", 0, "--scheduler-file", file, *_listening(host)]
        process = self.start(*prefix, PROGRAMS / "dask", "scheduler", *listening, *options)
        wait_until(lambda: file.exists() and file.read_bytes().endswith(b"}"))
        self.address = json.loads(file.read_bytes())["address"]
        return process

    def worker(
        self,
        *options: object,
        host: str = LOOPBACK,
        prefix: Sequence[object] = (),
        **environment: str,
    ) -> Process:
        plain = ["--no-nanny", "--nthreads", 1, *_listening(host)]
        command = [*prefix, PROGRAMS / "dask", "worker", self.address, *plain, *options]
        return self.start(*command, **environment)

    def segvox(self, *arguments: object, prefix: Sequence[object] = ()) -> Process:
        return self.start(*prefix, PROGRAMS / "segvox", *arguments)


def _listening(host: str) -> list[str]:
    return ["--host", host, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
