"""Real workers that are paused, frozen or merely busy: the run goes on, or says why it cannot."""

import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import psutil
import pytest
from daemons import PATIENCE, wait_until
from distributed import Client
from jobs import fails, family, succeeds

from segvox.cluster.errors import ClusterError
from segvox.cluster.workers import health, monitor
from segvox.cluster.workers.remote import RemotePool

pytestmark = pytest.mark.slow
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's forks and sockets")


@pytest.fixture
def client(daemons, monkeypatch):
    """A client of a scheduler that by itself never takes tasks from a worker."""
    monkeypatch.setattr(monitor, "LOOK_SECONDS", 0.6)
    monkeypatch.setattr(monitor, "FROZEN_SECONDS", 0)
    daemons.environment["DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING"] = "False"
    daemons.environment["DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL"] = "1 day"
    daemons.scheduler()
    with Client(daemons.address, set_as_default=False) as client:
        yield client


def log_of(job):
    return (job.out / "run.log").read_text()


def statuses(client):
    return [each["status"] for each in client.scheduler_info()["workers"].values()]


def test_a_paused_worker_beside_a_sound_one_changes_no_score(job, daemons, client):
    job.hold()
    daemons.worker("--name", "full", "--memory-limit", "700MB")
    run = job.start(scheduler=daemons.address)
    wait_until(lambda: job.holders() and sum(map(len, client.processing().values())) > 1)
    client.run(exec, "import sys; sys.ballast = b'x' * 500_000_000")
    wait_until(lambda: statuses(client) == ["paused"])
    daemons.worker().wait_to_say("Registered")
    job.release()
    run.result(PATIENCE)
    assert job.scores_are_right()
    assert re.search(r"Worker full \(tcp://\S+\) is paused .* memory limit", log_of(job))


def test_a_run_whose_workers_are_all_paused_stops_and_names_the_cause(job, daemons, tmp_path):
    (file := tmp_path / "small.yaml").write_text(
        "class: distributed.LocalCluster\n"
        "options: {n_workers: 1, threads_per_worker: 1, memory_limit: 2GB}\n"
    )
    daemons.environment["DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE"] = "0.01"
    output = fails(daemons.segvox(*job.arguments("--cluster", file, "--wait", 3)))
    assert re.search(r"able to go on for \d+ s:\nworker 0 .* memory limit.\nGive .* memory", output)


@on_linux
def test_a_frozen_worker_stops_a_run_alone_and_changes_no_score_beside_another(
    job, daemons, client
):
    job.hold()
    frozen, run = daemons.worker("--name", "ice"), job.start(scheduler=daemons.address)
    job.wait_for(frozen)
    frozen.send_signal(signal.SIGSTOP)
    job.release()
    impatient = RemotePool(lambda: nullcontext(client), patience=1)
    with closing(impatient), pytest.raises(ClusterError, match=r"go on.*\nworker ice .* is frozen"):
        next(impatient.map("late", abs, [1]))
    daemons.worker()
    run.result(PATIENCE)
    assert job.scores_are_right() and "Going on without worker ice (tcp://" in log_of(job)


@on_linux
def test_a_worker_that_freezes_while_it_hands_over_a_result_is_dropped(daemons, client):
    def freeze_when_asked_for_results(dask_worker):
        dask_worker.handlers["get_data"] = lambda **_: psutil.Process().suspend()

    frozen = psutil.Process(daemons.worker().pid)
    client.wait_for_workers(1, timeout=PATIENCE)
    client.run(freeze_when_asked_for_results)
    with closing(RemotePool(lambda: nullcontext(client))) as pool:
        results = ThreadPoolExecutor(1).submit(list, pool.map("ice", abs, [-7]))
        wait_until(lambda: frozen.status() == psutil.STATUS_STOPPED)
        daemons.worker()
        assert results.result(PATIENCE) == [7]


# No other thread gets the GIL meanwhile, so no heartbeat is sent.
LONG_KERNEL = """
import sys, time
usual, end = sys.getswitchinterval(), time.monotonic() + 6
sys.setswitchinterval(1000)
time.sleep(0.1)
while time.monotonic() < end:
    pass
sys.setswitchinterval(usual)
"""


@on_linux
@pytest.mark.parametrize("place", ["here", "elsewhere"])
def test_a_worker_in_a_long_kernel_is_not_taken_for_frozen(daemons, client, monkeypatch, place):
    if place == "elsewhere":  # so only its nanny can see it
        monkeypatch.setattr(health, "_listeners_here", dict)
    daemons.worker("--nanny" if place == "elsewhere" else "--no-nanny").wait_to_say("Registered")
    probes, probe = [], monitor.probe
    monkeypatch.setattr(monitor, "probe", lambda *given: probes.append(probe(*given)))
    with closing(RemotePool(lambda: nullcontext(client), patience=0)) as pool:
        assert list(pool.map("long", exec, [LONG_KERNEL])) == [None]
    assert probes, "its heartbeats never stopped"


def forks_of(run):
    return wait_until(lambda: len(forks := family(run)[1:]) == 2 and forks)


@on_linux
def test_stopped_forks_stop_a_run_and_say_so(job, daemons):
    job.hold()
    run = daemons.segvox(*job.arguments("--workers", 2, "--wait", 1))
    forks = forks_of(run)
    wait_until(lambda: len(job.holders()) == 2)
    for fork in forks:
        fork.suspend()
    output = fails(run)
    assert all(f"worker process {fork.pid} is frozen" in output for fork in forks)
    assert not any(fork.is_running() for fork in forks)


WITH_SHORTER_WAITS = """
from segvox.cluster.workers import monitor
from segvox.pipeline import cli
from segvox.pipeline.running import display
from segvox.stages.engine import progress
monitor.FROZEN_SECONDS, display.SECONDS_BETWEEN_LINES, progress.STALL_SECONDS = 8, 1, 1
cli.main()
"""


@on_linux
def test_a_stopped_fork_beside_a_sound_one_changes_no_score(job, daemons):
    job.hold()
    arguments = job.arguments("--workers", 2, "--wait", 1)
    run = daemons.start(sys.executable, "-c", WITH_SHORTER_WAITS, *arguments)
    frozen, _ = forks_of(run)
    wait_until(lambda: frozen.pid in job.holders())
    frozen.suspend()
    job.release()
    output = succeeds(run)
    assert job.scores_are_right() and f"Going on without worker process {frozen.pid}" in output
    assert re.search(r"ubm .*%, no task has finished for \d+ s", output)


@on_linux
def test_a_fork_that_dies_before_its_first_task_is_reported(job, daemons):
    job.hold()
    first = job.start(workers=1)  # which keeps the next run waiting, with its forks asleep
    wait_until(job.holders)
    run = daemons.segvox(*job.arguments("--workers", 2, "--store", job.gate / "other"))
    run.wait_to_say("Waiting for the other run")
    forks_of(run)[0].kill()
    job.release()
    first.result(PATIENCE)
    assert "a worker process ended" in fails(run)
