"""What runs leave behind in their process, and what they show to Dask's dashboard."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import dask.config
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import segvox.pipeline
from segvox.cluster.errors import InputError
from segvox.cluster.process_settings import one_blas_thread
from segvox.cluster.workers.local import local_cluster
from segvox.cluster.workers.pool import DaskPool


def blas_threads():
    return {each["num_threads"] for each in threadpool_info()}


def test_overlapping_runs_keep_their_settings_and_then_restore_the_users():
    import distributed  # noqa: F401 (which adds its defaults to the configuration)

    before = copy.deepcopy(dask.config.config)
    first, second = (DaskPool(lambda: local_cluster(1)) for _ in range(2))
    limits = [one_blas_thread(), one_blas_thread()]
    with threadpool_limits(2):
        users = blas_threads()
        for pool, limit in zip((first, second), limits, strict=True):
            limit.__enter__()
            assert list(pool.map("work", abs, [-1])) == [1]
        limits[0].__exit__(None, None, None)
        first.close()
        assert blas_threads() == {1} and dask.config.config != before
        limits[1].__exit__(None, None, None)
        second.close()
        assert blas_threads() == users
    assert dask.config.config == before


def test_two_runs_in_threads_leave_the_process_as_it_was(corpus, tmp_path):
    import distributed  # noqa: F401 (which adds its defaults to the configuration)

    def run(name):
        settings = {"seed.states": 16}
        segvox.pipeline.run(
            "gmm", corpus, tmp_path / name, settings=settings, workers=1, quiet=True
        )

    with threadpool_limits(2), ThreadPoolExecutor(2) as threads:
        before = copy.deepcopy(dask.config.config), blas_threads()
        list(threads.map(run, ["one", "two"]))
        assert dask.config.config == before[0] and blas_threads() >= before[1]


def refuse(_):
    raise InputError("mend it")


def test_each_stage_is_one_span_and_a_failed_task_has_failed():
    with local_cluster(1) as client, closing(DaskPool(lambda: nullcontext(client))) as pool:
        for label in ("mfcc", "ubm", "ubm"):
            list(pool.map(label, abs, range(40)))
        with pytest.raises(InputError, match=r"^mend it$"):
            list(pool.map("ratio", refuse, ["https://anna:hunter2@example.org/a.wav"]))
        scheduler = client.cluster.scheduler
        spans = scheduler.extensions["spans"].spans.values()
        sizes = [(each.name, sum(each.states.values())) for each in spans]
        assert sizes == [(("mfcc",), 40), (("ubm",), 80), (("ratio",), 1)]
        assert scheduler.task_prefixes["ratio"].state_counts["erred"] == 1
        logged = str(client.get_worker_logs())
        assert "hunter2" not in logged


def test_an_unexpected_end_of_file_is_not_passed_off_as_an_abort():
    program = (
        "import pickle; from segvox.pipeline import cli\n"
        "cli.app.command('load')(lambda: pickle.loads(b''))\n"
        "cli.main()"
    )
    ended = subprocess.run([sys.executable, "-c", program, "load"], capture_output=True, text=True)
    assert ended.returncode == 1 and "Aborted" not in ended.stderr
    assert "ended too early: Ran out of input" in ended.stderr
