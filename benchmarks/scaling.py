"""How `sgmm` scales with the corpus and the cores, and how many workers one run can keep busy.

usage: python benchmarks/scaling.py SMALL LARGE [PART...]

SMALL and LARGE are sre_size.py's corpora at scales 0.1 and 1. The parts, by default all:

    size      memory and time on both, on the local cluster
    cores     one run on two cores, against two runs side by side on a core each
    workers   the CPU time of the scheduler and the client, against the workers'
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
from daemons import Daemons, Process
from whole_runs import SEGVOX, Call, call

from segvox.pipeline.running.cluster_options import ClusterOptions
from segvox.stages.corpus import read_table
from segvox.stages.corpus.synthetic import write_corpus
from segvox.stages.engine.dealing import LONGEST_BLOCK, USUAL_BLOCK

N_EMPTY_TASKS = 2000


def run(corpus: Path, *options: object, cores: str = "") -> tuple[Call, int]:
    """From an empty store. Also returns the number of tasks."""
    pinned = ["taskset", "-c", cores] if cores else []
    with tempfile.TemporaryDirectory() as out:
        ran = call(*pinned, SEGVOX, "run", "sgmm", "--corpus", corpus, "--out", out, *options)
        timings = read_table(Path(out, "timings.tsv"), ["tasks"], numbers=["tasks"])
    return ran, int(timings.rows["tasks"].to_numpy().sum())


def size(tiny: Path, small: Path, large: Path) -> None:
    start_up, less, more = (run(corpus)[0] for corpus in (tiny, small, large))
    for name, ran in (("start-up", start_up), ("small", less), ("large", more)):
        print(f"{name:9}{ran.seconds:7.1f} s{ran.cpu_seconds:7.1f} s of CPU{ran.megabytes:6.0f} MB")
    times = (more.seconds - start_up.seconds) / (less.seconds - start_up.seconds)
    print(f"large over small: memory {more.megabytes / less.megabytes:.2f}, time {times:.1f}")


def cores(tiny: Path, small: Path, large: Path) -> None:
    first, second, *_ = map(str, sorted(os.sched_getaffinity(0)))
    together = run(large, "--workers", 2, cores=f"{first},{second}")[0].seconds
    with ThreadPoolExecutor(2) as threads:
        pair = threads.map(lambda core: run(large, "--workers", 1, cores=core), (first, second))
        apart = sum(ran.seconds for ran, _ in pair) / 2
    print(f"two cores {together:.1f} s; a core each {apart:.1f} s: {apart / 2 / together:.0%}")


def cpu_seconds(*processes: Process) -> float:
    return sum(sum(psutil.Process(each.pid).cpu_times()[:2]) for each in processes)


def cost_of_a_task(daemons: Daemons, scheduler: Process) -> tuple[float, float]:
    """To the scheduler and to the client, for tasks that do nothing."""
    with closing(ClusterOptions(scheduler=daemons.address).pool(daemons.folder)) as pool:
        list(pool.map("warm", len, [b""]))
        before = cpu_seconds(scheduler), time.process_time()
        list(pool.map("empty", len, [bytes(30_000)] * N_EMPTY_TASKS))
        spent = cpu_seconds(scheduler) - before[0], time.process_time() - before[1]
    return spent[0] / N_EMPTY_TASKS, spent[1] / N_EMPTY_TASKS


def workers(tiny: Path, small: Path, large: Path) -> None:
    """Differences between the two corpora, since a large run does not notice its start-up."""
    with tempfile.TemporaryDirectory() as name, Daemons(Path(name)) as daemons:
        scheduler, crew, spent = daemons.scheduler(), [daemons.worker() for _ in range(2)], []
        for corpus in (tiny, small, large):
            before = cpu_seconds(*crew)
            ran, n_tasks = run(corpus, "--scheduler", daemons.address)
            spent.append((cpu_seconds(*crew) - before, ran.cpu_seconds, n_tasks))
        scheduling, submitting = cost_of_a_task(daemons, scheduler)
    work, client, n_tasks = (more - less for less, more in zip(*spent[1:], strict=True))
    print(f"a task: scheduler {1e3 * scheduling:.2f} ms, client {1e3 * submitting:.2f} ms")
    print(f"{n_tasks} more tasks: workers {work:.1f} s, client {client:.2f} s")
    for blocks, growth in (("usual", 1.0), ("longest", LONGEST_BLOCK / USUAL_BLOCK)):
        task = work / n_tasks * growth
        serial = (client - n_tasks * submitting * (1 - 1 / growth)) / work
        print(
            f"{blocks} blocks: a task takes {task:.2f} s, so the scheduler can feed "
            f"{task / scheduling:,.0f} threads; the client's share is {serial:.2%}, "
            f"which is {1 / serial:,.0f} threads"
        )


def main(small: str, large: str, *chosen: str) -> None:
    parts = {part.__name__: part for part in (size, cores, workers)}
    with tempfile.TemporaryDirectory() as name:
        tiny = write_corpus(name, background=4, targets=4, sessions=2, utterances=1)
        run(tiny)  # compiles the kernels, if need be
        for part in chosen or parts:
            parts[part](tiny, Path(small), Path(large))


if __name__ == "__main__":
    main(*sys.argv[1:])
