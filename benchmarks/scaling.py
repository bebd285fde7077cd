"""How many workers one run of `sgmm` can keep busy, from the processor time of each side.

usage: python benchmarks/scaling.py SMALL LARGE

SMALL and LARGE are sre_size.py's corpora at scales 0.1 and 1.
"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
from daemons import Daemons, Process
from pages import Rows, markdown
from processes import Call, call
from whole_runs import run_command

from segvox.pipeline.running.cluster_options import ClusterOptions
from segvox.stages.corpus import read_table
from segvox.stages.engine.dealing import LONGEST_BLOCK, USUAL_BLOCK

N_EMPTY_TASKS = 2000


def run(corpus: Path, scheduler: str) -> tuple[Call, int]:
    """From an empty store. Also returns the number of tasks."""
    with tempfile.TemporaryDirectory() as out:
        ran = call(*run_command("sgmm", corpus, Path(out), "--scheduler", scheduler))
        timings = read_table(Path(out, "timings.tsv"), ["tasks"], numbers=["tasks"])
    return ran, int(timings.rows["tasks"].to_numpy().sum())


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


def workers(small: Path, large: Path) -> Rows:
    """Differences between the two corpora, since a large run does not notice its start-up."""
    with tempfile.TemporaryDirectory() as name, Daemons(Path(name)) as daemons:
        scheduler, crew, spent = daemons.scheduler(), [daemons.worker() for _ in range(2)], []
        for corpus in (small, small, large):  # the first warms the workers
            before = cpu_seconds(*crew)
            ran, n_tasks = run(corpus, daemons.address)
            spent.append((cpu_seconds(*crew) - before, ran.cpu_seconds, n_tasks))
        scheduling, submitting = cost_of_a_task(daemons, scheduler)
    work, client, n_tasks = (more - less for less, more in zip(*spent[1:], strict=True))
    columns = [
        (
            "blocks",
            "a task's work, s",
            "the scheduler's time for a task, ms",
            "the client's time for a task, ms",
            "threads that the scheduler can feed",
            "the serial share: the client's time over the workers'",
            "threads that the client can feed",
        )
    ]
    for blocks, growth in (("usual", 1.0), ("longest", LONGEST_BLOCK / USUAL_BLOCK)):
        task = work / n_tasks * growth
        serial = (client - n_tasks * submitting * (1 - 1 / growth)) / work
        costs = (f"{each:.2f}" for each in (task, 1e3 * scheduling, 1e3 * submitting))
        threads = f"{task / scheduling:,.0f}", f"{serial:.2%}", f"{1 / serial:,.0f}"
        columns.append((blocks, *costs, *threads))
    return [*zip(*columns, strict=True)]


if __name__ == "__main__":
    print(markdown(workers(*map(Path, sys.argv[1:]))))
