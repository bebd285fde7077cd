"""Kills parts of a run at random moments, and checks that no byte of any score changes.

usage: python benchmarks/kills.py [KILLS] [SEED] [--scheduler]

Each run of `sgmm`, on a few synthetic voices and an empty store, is hit up to ten times with
SIGKILL, and is started again whenever it has ended. A kill counts only if its victim was alive.
The workers are two forks, as in a default run on Linux, or with --scheduler two `dask worker`s.
"""

import argparse
import math
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from daemons import PATIENCE, Daemons, Process, wait_until
from pages import Rows, markdown

from segvox.stages.corpus.synthetic import write_corpus

MOST_KILLS_A_RUN = 10
START_UP_SHARE = 0.3  # of the kills


class ForkedRuns:
    """Starts runs on forked workers, kills parts of them, and counts what then goes wrong."""

    victims = ("the client", "one fork", "the whole group")

    def __init__(self, daemons: Daemons, corpus: Path, rng: random.Random) -> None:
        self.daemons, self.corpus, self.rng = daemons, corpus, rng
        self.n_silent_exits = 0

    def worker_options(self) -> list[object]:
        return ["--workers", 2]

    def start(self, out: Path) -> Process:
        job = ["sgmm", "--corpus", self.corpus, "--out", out, "--set", "seed.states=16"]
        return self.daemons.segvox("run", *job, *self.worker_options())

    def kill(self, victim: str, client: Process) -> bool:
        """Returns whether there was anything to kill."""
        if victim == "one fork":
            wait_until(lambda: client.poll() is not None or forks_of(client))
            if not (forks := forks_of(client)):
                return False
            with suppress(psutil.NoSuchProcess):
                self.rng.choice(forks).kill()
            self.await_exit(client)
        elif victim == "the client":
            forks = forks_of(client)
            client.kill()
            client.wait()
            wait_until(lambda: not any(map(is_alive, forks)))
        else:
            client.end()
        return True

    def await_exit(self, client: Process) -> None:
        """A run that has lost a part of itself must finish, or else say why it did not."""
        status = client.wait(PATIENCE)
        has_message = any(line.startswith("segvox: ") for line in client.output.splitlines())
        if "Traceback" in client.output or (status and not has_message):
            self.n_silent_exits += 1
            print(f"NO MESSAGE, or a traceback, with exit status {status}:\n{client.output}")

    def disturbed_run(self, out: Path, moments: list[int], start_up_seconds: float) -> list[str]:
        """Kills after the store has seen so many packs, or in start-up. Returns the victims."""
        client, is_new, victims, seen = self.start(out), True, [], set()
        for moment in moments:
            if in_start_up := is_new and self.rng.random() < START_UP_SHARE:
                seconds = self.rng.uniform(0, start_up_seconds)
                wait_until(lambda: processor_seconds(client) >= seconds)  # noqa: B023
            else:
                follow(client, out, seen, max(moment, len(seen) + 1))
                time.sleep(self.rng.uniform(0, 0.05))
            if client.poll() is not None:
                break
            if self.kill(victim := self.rng.choice(self.victims), client):
                victims.append(f"{victim} in start-up" if in_start_up else victim)
            if client.poll() == 0:
                break
            if is_new := client.poll() is not None:
                client = self.start(out)
        if client.wait(PATIENCE):
            raise RuntimeError(f"a run failed after kills of {victims}:\n{client.output}")
        return victims


class ScheduledRuns(ForkedRuns):
    """Does the same with a scheduler and two workers that are processes of their own."""

    victims = ("the client", "one worker", "all workers", "the scheduler")

    def __init__(self, daemons: Daemons, corpus: Path, rng: random.Random) -> None:
        super().__init__(daemons, corpus, rng)
        self.start_cluster()

    def start_cluster(self) -> None:
        self.scheduler = self.daemons.scheduler()
        self.workers = [self.daemons.worker() for _ in range(2)]

    def worker_options(self) -> list[object]:
        return ["--scheduler", self.daemons.address]

    def kill(self, victim: str, client: Process) -> bool:
        if victim == "the client":
            client.end()
        elif victim == "the scheduler":
            self.scheduler.end()
            self.await_exit(client)
            for worker in self.workers:
                worker.end()
            self.start_cluster()
        else:
            for at in self.rng.sample(range(2), 1 if victim == "one worker" else 2):
                self.workers[at].end()
                self.workers[at] = self.daemons.worker()
        return True


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def forks_of(client: Process) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [*filter(is_alive, psutil.Process(client.pid).children())]
    return []


def processor_seconds(client: Process) -> float:
    """Times the start-up whatever the machine's load. A client that has ended has no limit."""
    if client.poll() is not None:
        return math.inf
    return sum(psutil.Process(client.pid).cpu_times()[:2])


def follow(client: Process, out: Path, seen: set[Path], n_packs: float) -> None:
    """Waits until the run has begun so many packs, or ends."""

    def is_there() -> bool:
        with suppress(FileNotFoundError):  # the run has just removed some sums
            seen.update(out.glob("store.zarr/*-*/*/"))
        return len(seen) >= n_packs or client.poll() is not None

    wait_until(is_there)


def scores_in(out: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in [out / "scores.tsv", *out.glob("scores/*")]}


def calm_run(runs: ForkedRuns, out: Path) -> tuple[int, float]:
    """Returns the number of packs that a run writes, and its processor time until its first."""
    client, packs = runs.start(out), set[Path]()
    follow(client, out, packs, 1)
    start_up_seconds = processor_seconds(client)
    follow(client, out, packs, math.inf)
    if client.returncode:
        raise RuntimeError(f"the undisturbed run failed:\n{client.output}")
    return len(packs), start_up_seconds


class Outcome(NamedTuple):
    kills: Counter[str]  # by victim
    n_runs: int
    n_wrong: int
    n_silent_exits: int

    def table(self) -> Rows:
        counts = {
            "runs": self.n_runs,
            **{f"kills of {victim}": count for victim, count in sorted(self.kills.items())},
            "runs with a wrong score": self.n_wrong,
            "exits without a message": self.n_silent_exits,
        }
        return [("what", "count"), *((name, str(count)) for name, count in counts.items())]


def disturb(n_kills: int, seed: int = 0, *, scheduler: bool = False) -> Outcome:
    rng, kills, n_runs, n_wrong = random.Random(seed), Counter[str](), 0, 0
    with tempfile.TemporaryDirectory() as name, Daemons(folder := Path(name)) as daemons:
        corpus = write_corpus(folder / "corpus", background=6, targets=4, sessions=2, digits=3)
        runs = (ScheduledRuns if scheduler else ForkedRuns)(daemons, corpus, rng)
        # This also compiles the kernels, until when a run has threads in place of forks.
        n_packs, start_up_seconds = calm_run(runs, folder / "calm")
        expected = scores_in(folder / "calm")
        while left := n_kills - kills.total():
            out = folder / f"run-{(n_runs := n_runs + 1)}"
            moments = sorted(rng.sample(range(1, n_packs + 1), min(MOST_KILLS_A_RUN, left)))
            kills.update(victims := runs.disturbed_run(out, moments, start_up_seconds))
            if is_wrong := scores_in(out) != expected:
                n_wrong += 1
            print("WRONG" if is_wrong else "same", "after", ", ".join(victims), flush=True)
    return Outcome(kills, n_runs, n_wrong, runs.n_silent_exits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=100)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    parser.add_argument("--scheduler", action="store_true")
    args = parser.parse_args()
    outcome = disturb(args.kills, args.seed, scheduler=args.scheduler)
    print(markdown(outcome.table()))
    sys.exit(1 if outcome.n_wrong or outcome.n_silent_exits else 0)


if __name__ == "__main__":
    main()
