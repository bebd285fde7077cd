"""Kills parts of a run at random moments, and checks that no byte of any score changes.

usage: python benchmarks/kills.py [KILLS] [SEED]

Each run of `sgmm`, on a few synthetic voices and an empty store, is hit up to four times with
SIGKILL, and is started again whenever it has ended. A kill counts only if the run was still going.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from daemons import PATIENCE, Daemons, Process, wait_until

from segvox.stages.corpus.synthetic import write_corpus

LOCAL_VICTIMS = ["a run on the local cluster"]
VICTIMS = ["the client", "one worker", "all workers", "the scheduler"]
MOST_KILLS_A_RUN = 4


class Arena:
    def __init__(self, daemons: Daemons, corpus: Path) -> None:
        self.daemons, self.corpus = daemons, corpus
        self.start_cluster()

    def start_cluster(self) -> None:
        self.scheduler = self.daemons.scheduler()
        self.workers = [self.daemons.worker() for _ in range(2)]

    def run(self, out: Path, *, locally: bool) -> Process:
        place = [] if locally else ["--scheduler", self.daemons.address]
        job = ["sgmm", "--corpus", self.corpus, "--out", out, "--set", "seed.states=16"]
        return self.daemons.segvox("run", *job, *place)

    def kill(self, victim: str, client: Process, rng: random.Random) -> None:
        if victim == "the scheduler":
            self.scheduler.end()
            client.wait(PATIENCE)
            for worker in self.workers:
                worker.end()
            self.start_cluster()
        elif "worker" in victim:
            for at in rng.sample(range(2), 1 if victim == "one worker" else 2):
                self.workers[at].end()
                self.workers[at] = self.daemons.worker()
        else:
            client.end()

    def disturbed_run(self, out: Path, moments: list[int], rng: random.Random) -> list[str]:
        """Kills something soon after the store has seen so many packs. Returns the victims."""
        locally, victims, seen = rng.random() < 0.3, [], set()
        client = self.run(out, locally=locally)
        for moment in moments:
            follow(client, out, seen, max(moment, len(seen) + 1))
            time.sleep(rng.uniform(0, 0.05))
            if client.poll() is None:
                victims.append(rng.choice(LOCAL_VICTIMS if locally else VICTIMS))
                self.kill(victims[-1], client, rng)
                if client.poll() is not None:
                    client = self.run(out, locally=locally)
        if client.wait(PATIENCE):
            raise RuntimeError(f"a run failed after kills of {victims}:\n{client.output}")
        return victims


def follow(client: Process, out: Path, seen: set[Path], n_packs: float) -> None:
    """Until the run has begun so many packs, or ends."""

    def is_there() -> bool:
        try:
            seen.update(out.glob("store.zarr/*-*/*/"))
        except FileNotFoundError:  # the run removed a shelf of sums
            return False
        return len(seen) >= n_packs or client.poll() is not None

    wait_until(is_there)


def scores_in(out: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in [out / "scores.tsv", *out.glob("scores/*")]}


def main(n_kills: int = 100, seed: int = 0) -> None:
    rng, kills, n_runs, n_wrong = random.Random(seed), Counter[str](), 0, 0
    with tempfile.TemporaryDirectory() as name, Daemons(folder := Path(name)) as daemons:
        corpus = write_corpus(folder / "corpus", background=20, targets=4, sessions=2, digits=3)
        arena, packs = Arena(daemons, corpus), set[Path]()
        follow(arena.run(folder / "calm", locally=True), folder / "calm", packs, float("inf"))
        expected = scores_in(folder / "calm")
        while left := n_kills - kills.total():
            out = folder / f"run-{(n_runs := n_runs + 1)}"
            moments = rng.sample(range(len(packs)), min(rng.randint(1, MOST_KILLS_A_RUN), left))
            kills.update(victims := arena.disturbed_run(out, sorted(moments), rng))
            n_wrong += (is_wrong := scores_in(out) != expected)
            print("WRONG" if is_wrong else "same", "after", ", ".join(victims), flush=True)
    print(f"\n{kills.total()} kills in {n_runs} runs, of which {n_wrong} gave other scores")
    for victim, count in kills.most_common():
        print(f"{count:4} of {victim}")
    sys.exit(bool(n_wrong))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
