"""A small run that tests can hold in the middle of training, and namespaces to put it in."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from daemons import PATIENCE, wait_until
from runs import SMALL

from segvox.pipeline.running import job
from segvox.pipeline.running.cluster_options import ClusterOptions
from segvox.pipeline.running.evaluation import evaluate

PLUGIN = """
import os, pathlib, time
from segvox.stages.products import Features
from segvox.stages.stage import Input, Stage

GATE = pathlib.Path({gate!r})

class Gated(Features):
    kept = False
    source: Features

    def compute(self, item):
        while (GATE / "closed").exists():
            (GATE / str(os.getpid())).touch()
            time.sleep(0.02)
        if (GATE / "order").exists():
            exec((GATE / "order").read_text())
        return item[self.source]

class Gate(Stage):
    features: Input[Features]

    def run(self, work) -> Features:
        return Gated(self.features)
"""
RECIPE = "extends: sgmm\nstages:\n  gate: {do: gate, features: mfcc}\n  ubm: {features: gate}\n"


class Job:
    """`sgmm`, with a plugin that changes no frame, but holds tasks while its gate is closed."""

    def __init__(self, corpus, folder, undisturbed):
        self.corpus, self.out, self._undisturbed = corpus, folder / "out", undisturbed
        self.gate, self.recipe, self.plugin = (folder / n for n in ("gate", "gate.yaml", "gate.py"))
        self.gate.mkdir()
        self.recipe.write_text(RECIPE)
        self.plugin.write_text(PLUGIN.format(gate=str(self.gate)))

    def arguments(self, *more, out=None):
        where = ["--corpus", self.corpus, "--out", out or self.out]
        return ["run", self.recipe, *where, "--set", *SMALL, "--plugin", self.plugin, *more]

    def run(self, **options):
        """In this process, which saves starting one."""
        asked = job.Job(str(self.recipe), str(self.corpus), self.out, SMALL, [str(self.plugin)])
        with closing(ClusterOptions(**options).pool(self.out)) as pool:
            return evaluate(asked, pool, quiet=True)

    def start(self, **options):
        return ThreadPoolExecutor(1).submit(self.run, **options)

    def hold(self):
        (self.gate / "closed").touch()

    def release(self):
        (self.gate / "closed").unlink(missing_ok=True)

    def holders(self):
        """The processes that have had a task wait at the gate."""
        return {int(file.name) for file in self.gate.iterdir() if file.name.isdigit()}

    def wait_for(self, *processes):
        """Until each process, or a worker that it forked, holds a task."""
        wait_until(
            lambda: all(self.holders() & {p.pid for p in family(each)} for each in processes)
        )

    def order(self, code):
        """Has each task that passes the gate run this."""
        (self.gate / "order").write_text(code)

    def scores_are_right(self, out=None):
        names = ["scores.tsv", "scores/ratio.tsv"]
        ours, right = (
            [(folder / name).read_bytes() for name in names]
            for folder in (out or self.out, self._undisturbed)
        )
        return ours == right


def family(process):
    head = psutil.Process(process.pid)
    return [head, *head.children()]


def succeeds(process):
    assert process.wait(PATIENCE) == 0, process.output
    assert "Traceback" not in process.output, process.output
    return process.output


def fails(process, status=1):
    assert process.wait(PATIENCE) == status, process.output
    assert "Traceback" not in process.output, process.output
    return process.output


def require_programs(*names):
    if missing := [name for name in names if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)} on the PATH")


class Namespace:
    """By default a network with only loopback, a host name and mounts of its own."""

    def __init__(self, daemons, only=None):
        require_programs("unshare", "nsenter", "ip")
        kinds = [only] if only else ["--net", "--uts", "--mount"]
        if os.geteuid() or subprocess.run(["unshare", *kinds, "true"]).returncode:
            pytest.skip("needs root, to make namespaces")
        set_up = "true" if only else "ip link set lo up && hostname localhost"
        script = f"{set_up} && echo ready && exec sleep infinity"
        holder = daemons.start("unshare", *kinds, "sh", "-c", script)
        holder.wait_to_say("ready")
        self.pid, self._environment = holder.pid, daemons.environment
        self.prefix = ["nsenter", "--target", self.pid, *kinds, f"--wd={daemons.folder}"]

    def run(self, *command):
        words, environment = [*map(str, [*self.prefix, *command])], os.environ | self._environment
        return subprocess.check_output(words, text=True, env=environment)

    def cover(self, folder, size="64m"):
        """Mounts an empty disk. Returns the path at which this process sees it."""
        folder.mkdir(exist_ok=True)
        self.run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
        return Path(f"/proc/{self.pid}/root{folder}")
