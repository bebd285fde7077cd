"""Whatever happens to real schedulers, workers, clients and disks, no byte of a score changes."""

import shutil
import signal
import sys

import psutil
import pytest
from daemons import PATIENCE, Daemons, wait_until
from jobs import fails, family, succeeds
from runs import command

from segvox.cluster.errors import ClusterError, InputError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A scheduler and two workers, for the tests that harm neither."""
    with Daemons(tmp_path_factory.mktemp("cluster")) as daemons:
        daemons.scheduler()
        daemons.workers = [daemons.worker() for _ in range(2)]
        yield daemons


def log_of(job):
    return (job.out / "run.log").read_text() if (job.out / "run.log").exists() else ""


def test_workers_come_late_join_and_are_killed_singly_and_all_at_once(job, daemons):
    daemons.scheduler()
    job.hold()
    run = job.start(scheduler=daemons.address)
    wait_until(lambda: "No workers:" in log_of(job))
    first, second = daemons.worker(), daemons.worker()
    job.wait_for(first, second)
    first.end()
    third = daemons.worker()
    wait_until(lambda: "Registered" in third.output)
    second.end()
    job.wait_for(third)
    third.end()
    job.wait_for(daemons.worker())
    job.release()
    run.result(PATIENCE)
    assert job.scores_are_right()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_scheduler_ends_the_run_which_then_resumes(job, daemons, shared, how):
    scheduler = daemons.scheduler()
    job.hold()
    worker, run = daemons.worker(), daemons.segvox(*job.arguments("--scheduler", daemons.address))
    job.wait_for(worker)
    scheduler.send_signal(how)
    assert "lost the scheduler" in fails(run)
    job.release()
    resumed = job.run(scheduler=shared.address)
    assert job.scores_are_right() and not resumed.runner.progress["mfcc"].computed


def test_a_client_is_killed_and_started_again_while_its_tasks_still_write(job, shared):
    job.hold()
    first = shared.segvox(*job.arguments("--scheduler", shared.address))
    job.wait_for(*shared.workers)
    first.end()
    again = job.start(scheduler=shared.address)
    wait_until(lambda: log_of(job).count("Scheduler:") == 2)
    job.release()
    again.result(PATIENCE)
    assert job.scores_are_right()


def test_two_clients_share_a_store_while_a_third_cleans_it(job, shared, tmp_path):
    job.hold()
    outs, store = [tmp_path / "one", tmp_path / "two"], tmp_path / "store"
    options = ["--scheduler", shared.address, "--store", store]
    first = shared.segvox(*job.arguments(*options, out=outs[0]))
    job.wait_for(*shared.workers)
    second = shared.segvox(*job.arguments("--store", store, out=outs[1]))
    job.wait_for(second)
    cleaned = command("clean", store).stdout
    assert cleaned.count("is under way") == 2 and "Removed 0 B" in cleaned
    job.release()
    assert "computed" in succeeds(first).partition("mfcc")[2].splitlines()[0]
    assert "computed" not in succeeds(second).partition("mfcc")[2].splitlines()[0]
    assert all(map(job.scores_are_right, outs))


def test_chunks_deleted_cut_and_flipped_are_found_by_the_workers(job, shared, finished):
    shutil.copytree(finished, job.out)
    deleted, cut, flipped = (
        max(job.out.glob(f"store.zarr/{pattern}/c*"))
        for pattern in ("cepstra-*/*/cepstra", "cepstra-*/*/energy", "clustering-*/*/midpoints")
    )
    deleted.unlink()
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(bytes([(content := flipped.read_bytes())[0] ^ 4]) + content[1:])
    assert len(job.run(scheduler=shared.address).runner.repairs) == 2
    assert job.scores_are_right()


def test_errors_cross_from_the_workers_as_themselves(job, shared):
    job.order(
        "from segvox.cluster.errors import InputError\n"
        "import threading\n"
        "raise InputError('mend it') from ValueError(threading.Lock())"
    )
    with pytest.raises(InputError, match=r"^mend it$"):
        job.run(scheduler=shared.address)
    job.order("1 / 0")
    with pytest.raises(ZeroDivisionError):
        job.run(scheduler=shared.address)
    assert "ZeroDivisionError" in command("status", job.out).stdout


def test_a_task_that_kills_its_workers_is_explained(job, daemons):
    daemons.environment["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = "0"
    daemons.scheduler()
    daemons.worker("--name", "frail")
    job.order("os._exit(9)")
    with pytest.raises(ClusterError, match=r"died.*task of ubm.*frail.*memory"):
        job.run(scheduler=daemons.address)


def test_a_full_disk_is_explained_and_the_run_resumes_once_there_is_space(job, daemons, namespace):
    disk = namespace.cover(job.out, "8m")
    job.hold()
    run = daemons.segvox(*job.arguments(), prefix=namespace.prefix)
    job.wait_for(run)
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(8 << 20))
    job.release()
    assert "no space left for the store" in fails(run)
    (disk / "ballast").unlink()
    resumed = succeeds(daemons.segvox(*job.arguments(), prefix=namespace.prefix))
    assert job.scores_are_right(disk) and "1 reused" in resumed


@pytest.mark.parametrize(("how", "is_local"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_stops_a_run_without_waiting_for_its_tasks(job, shared, how, is_local):
    job.hold()
    run = shared.segvox(*job.arguments(*[] if is_local else ["--scheduler", shared.address]))
    wait_until(job.holders)
    run.send_signal(how)
    assert "run again to resume" in fails(run, 128 + how)
    assert f"interrupted by {how.name}" in command("status", job.out).stdout
    job.release()
    job.run(scheduler=shared.address)
    assert job.scores_are_right()


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux alone")
@pytest.mark.parametrize("victim", ["run", "worker"])
def test_a_local_run_and_its_forked_workers_end_together(job, daemons, victim):
    job.hold()
    run = daemons.segvox(*job.arguments("--workers", 2))
    job.wait_for(run)
    head, *workers = family(run)
    assert len(workers) == 2
    (head if victim == "run" else workers[0]).kill()
    if victim == "worker":
        assert "a worker process ended" in fails(run)
    wait_until(lambda: all(map(has_ended, workers)))
    job.release()
    job.run(workers=1)
    assert job.scores_are_right()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_two_runs_into_one_folder_take_turns(job, daemons):
    job.hold()
    first = job.start(workers=1)
    wait_until(job.holders)
    second = daemons.segvox(*job.arguments())
    second.wait_to_say("Waiting for the other run")
    job.release()
    first.result(PATIENCE)
    assert "computed" not in succeeds(second) and job.scores_are_right()
