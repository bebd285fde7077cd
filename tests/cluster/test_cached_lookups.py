"""A store on a file system that remembers "no such file", as NFS does, or allows few open files."""

import builtins
import errno
import os
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
from jobs import require_programs
from runs import SMALL

from segvox.cluster.storage.journal import Attempt, Journal, check_store
from segvox.cluster.storage.packs import Entry
from segvox.cluster.storage.store import Store
from segvox.cluster.workers.pool import InlinePool
from segvox.pipeline.running.evaluation import evaluate
from segvox.pipeline.running.job import Job


class OtherMachine(InlinePool):
    """Its tasks reach the store by another way than the client, whose cache learns nothing."""

    def __init__(self, backing, monkeypatch):
        # Stages run side by side, so each thread notes for itself whether it is in a task.
        self.thread = threading.local()
        root = property(lambda store: getattr(self.thread, "root", store.url))
        monkeypatch.setattr(Store, "root", root)
        self.backing = str(backing)

    def map(self, label, job, blocks):
        for block in blocks:
            self.thread.root = self.backing
            try:
                result = job(block)
            finally:
                del self.thread.root
            yield result


def remember_absence(monkeypatch, mount):
    """Under `mount`, a name that was not found stays so until this machine tries to make it."""
    absent = set()

    def looking_up(real):
        def call(path, *arguments, **options):
            if not str(path).startswith(f"{mount}/"):
                return real(path, *arguments, **options)
            is_making = real is mkdir or "wb" in (*arguments, options.get("mode"))
            for each in reversed([Path(path), *Path(path).parents]):
                if is_making and each == Path(path):
                    absent.discard(each)
                elif each in absent or not os.access(each, os.F_OK):
                    absent.add(each)
                    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
            return real(path, *arguments, **options)

        return call

    mkdir = os.mkdir
    for owner, name in [(os, "stat"), (os, "scandir"), (os, "mkdir"), (builtins, "open")]:
        monkeypatch.setattr(owner, name, looking_up(getattr(owner, name)))


@pytest.fixture(params=["simulated", pytest.param("bindfs", marks=pytest.mark.slow)])
def views(request, tmp_path, monkeypatch):
    """One folder, through the cache and directly."""
    mount, backing = tmp_path / "mount", tmp_path / "backing"
    mount.mkdir()
    if request.param == "simulated":
        backing.symlink_to(mount)  # this way round, since a run resolves its store's path
        remember_absence(monkeypatch, mount)
        yield mount, backing
        return
    require_programs("bindfs", "fusermount")
    backing.mkdir()
    if subprocess.run(["bindfs", "-o", "negative_timeout=30", backing, mount]).returncode:
        pytest.skip("needs FUSE")
    yield mount, backing
    subprocess.run(["fusermount", "-uz", mount], check=True)


def test_a_store_behind_cached_lookups_gives_the_same_scores(
    corpus, finished, views, tmp_path, monkeypatch
):
    store, backing = (view / "store" for view in views)
    job = Job("sgmm", str(corpus), tmp_path / "out", SMALL, store=str(store))
    assert not evaluate(job, OtherMachine(backing, monkeypatch), quiet=True).runner.repairs
    assert (job.out / "scores.tsv").read_bytes() == (finished / "scores.tsv").read_bytes()


def test_a_worker_that_looked_too_early_finds_the_store_and_writes_there(views):
    worker, client = (Store(str(view / "store")) for view in views)
    assert not worker.check_format()
    Journal(client, attempt := Attempt("run", "title")).write()
    assert not worker.check_format() and not worker.listing("runs")  # the cache is at work
    check_store(worker, attempt.name)
    assert not worker.listing("shelf")
    client.write("shelf", {"a": Entry({})})
    worker.write("shelf", {"b": Entry({})})
    assert {*worker.listing("shelf")} == {"a", "b"}


def test_many_readers_together_stay_within_the_256_open_files_of_macos(tmp_path):
    resource = pytest.importorskip("resource")
    store = Store(str(tmp_path))
    addresses = [store.write("shelf", {"a": Entry({"n": np.array(n)})})["a"] for n in range(40)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 128, limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for reader in [stack.enter_context(store.reader()) for _ in range(32)]:
            assert [reader.read(address)["n"] for address in addresses] == [*range(40)]
