"""`segvox.pipeline.run` forks its workers where that is safe, and leaves its process as it was."""

import signal
import subprocess
import sys

import pytest
from daemons import PATIENCE
from jobs import succeeds

import segvox.pipeline
from segvox.cluster.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux alone")

SCRIPT_WITHOUT_A_GUARD = """
import copy, gc, os, pathlib, signal, sys
import dask.config, distributed, psutil, threading, threadpoolctl
import segvox.pipeline

def state():
    blas = {each["num_threads"] for each in threadpoolctl.threadpool_info()}
    python = gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval()
    process = psutil.Process().children(), dict(os.environ), signal.getsignal(signal.SIGINT)
    return blas, python, process, copy.deepcopy(dask.config.config)

recipe, corpus, out, plugin = sys.argv[1:]
before = state()
for folder in (out + "-first", out):
    options = {"settings": {"seed.states": 16}, "plugins": [plugin], "workers": 2, "quiet": True}
    segvox.pipeline.run(recipe, corpus, folder, **options)
    assert state() == before, (state(), before)
print(os.getpid())
"""
ASK = """
import _thread, multiprocessing, threading, time
from segvox.cluster.workers.fork_safety import made_ready_to_fork

def ask():
    print(made_ready_to_fork(owns_process=False), made_ready_to_fork(owns_process=True), flush=True)
"""


def printed_by(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=4 * PATIENCE)
    assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stderr
    return ended.stdout.strip()


def test_each_run_of_a_script_forks_and_leaves_nothing_behind(job, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    job.order("(GATE / str(os.getpid())).touch()")
    script = printed_by(SCRIPT_WITHOUT_A_GUARD, job.recipe, job.corpus, job.out, job.plugin)
    assert len(job.holders() - {int(script)}) >= 3
    assert job.scores_are_right()


@pytest.mark.parametrize(
    ("program", "answers"),
    [
        ("import numpy; numpy.ones((500, 500)) @ numpy.ones((500, 500)); ask()", "True True"),
        (
            "threading.Thread(None, time.sleep, args=[99], daemon=True).start(); ask()",
            "False False",
        ),
        ("_thread.start_new_thread(time.sleep, (99,)); ask()", "False True"),
        (
            "own = multiprocessing.get_context('fork').Process(target=ask, daemon=True)\n"
            "own.start(); own.join()",
            "False False",
        ),
    ],
    ids=["BLAS's threads", "a notebook's thread", "a library's thread", "a pool's process"],
)
def test_whether_it_is_safe_to_fork(program, answers, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert printed_by(ASK + program) == answers


INTERRUPTED = """
import signal, sys, psutil, segvox.pipeline

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
recipe, corpus, out, plugin = sys.argv[1:]
try:
    options = {"settings": {"seed.states": 16}, "plugins": [plugin], "workers": 2}
    segvox.pipeline.run(recipe, corpus, out, **options)
except KeyboardInterrupt:
    print("children:", psutil.Process().children())
"""


def test_ctrl_c_reaches_the_script_and_ends_the_forks_in_their_tasks(job, daemons):
    job.hold()
    script = daemons.start(
        sys.executable, "-c", INTERRUPTED, job.recipe, job.corpus, job.out, job.plugin
    )
    job.wait_for(script)
    script.send_signal(signal.SIGINT)
    assert "children: []" in succeeds(script)


def test_a_run_needs_a_worker(tmp_path):
    with pytest.raises(InputError, match="Give 1 or more"):
        segvox.pipeline.run("gmm", tmp_path, tmp_path / "out", workers=0)
