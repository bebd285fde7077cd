"""Starting any of Dask's cluster classes from a file, and keeping its workers up to strength."""

import logging
import math
import pkgutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Status

from ..errors import ClusterError
from ..process_settings import dask_settings
from .cluster_file import ClusterFile, Range
from .local import LOOPBACK

log = logging.getLogger("segvox")

SETTINGS = {
    # A worker that reaches its wall time counts against every task that it held.
    "distributed.scheduler.allowed-failures": 8,
    # The monitor drops frozen workers. Dask would also drop one whose task holds the GIL.
    "distributed.scheduler.worker-ttl": None,
    # Ask for workers at the first backlog, and keep places in a queue from one pass to the next.
    "distributed.adaptive.target-duration": "1s",
    "distributed.adaptive.wait-count": 60,
}
RETRY_SECONDS = 60.0
MOST_EARLY_ENDS = 3  # for each job, while no worker is connected
SLURM_SECONDS = 30
# SLURM goes on listing a job for some minutes after it has ended.
ENDED_SLURM_JOBS = "squeue --me --all --noheader --format=%i,%T --states=BF,CA,CD,DL,F,NF,OOM,PR,TO"


class Launcher:
    """Starts a cluster and replaces its lost jobs.

    `shared_folder` is where batch jobs can read their throw-away TLS keys.
    """

    def __init__(self, described: ClusterFile, shared_folder: Path) -> None:
        self._described, self._shared_folder = described, shared_folder
        self._cluster: Any = None
        self._size = 0  # of a cluster that does not adapt
        self._last_seen: dict[Any, float] = {}  # by worker
        self._refused_at = -math.inf
        self._has_had_jobs = False
        self._queue_read_at = time.monotonic()
        self._n_early_ends = 0  # since a worker was last connected

    @contextmanager
    def connect(self) -> Iterator[Client]:
        log.info("Starting %s", self._described.kind)
        with (
            dask_settings(_unless_configured(SETTINGS)),
            _silenced("tornado.application"),  # their tracebacks of what this class explains
            _silenced("asyncio"),
            TemporaryDirectory(prefix=".keys-", dir=self._shared_folder) as private,
            ExitStack() as stack,
        ):
            try:
                self._start(stack, private)
                client = stack.enter_context(Client(self._cluster, set_as_default=False))
            except Exception as error:  # each class has errors of its own
                raise self._failure(error) from None
            if not self._cluster.scheduler_address.startswith(("tls://", "wss://", "inproc://")):
                log.warning("This cluster has no TLS: whoever reaches it can run code as you.")
            yield client

    def _start(self, stack: ExitStack, private: str) -> None:
        kind, workers = pkgutil.resolve_name(self._described.kind), self._described.workers
        defaults = _safe_defaults(kind, self._described, private)
        cluster = self._cluster = kind(**dask.config.merge(defaults, self._described.options))
        stack.callback(self._close)
        if isinstance(workers, Range):
            cluster.adapt(minimum=workers.minimum, maximum=workers.maximum)
        else:
            if workers:
                cluster.scale(workers)
            self._size = len(getattr(cluster, "plan", ()))

    def _close(self) -> None:
        # Dask asserts at the very end that its workers say they are closed, which jobs never do.
        with suppress(AssertionError):
            self._cluster.close()

    def replace_lost_jobs(self) -> None:
        """Replaces jobs that have ended or were refused, which Dask would go on counting on."""
        if getattr(self._cluster, "new_spec", None):  # other kinds of cluster look after themselves
            grace = parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
            with suppress(RuntimeError):  # Dask's thread has just changed the workers
                if time.monotonic() - self._queue_read_at > grace:
                    self._forget_early_ends()
                self._replace_lost(grace)
                if time.monotonic() - self._refused_at > RETRY_SECONDS:
                    self._submit_refused()

    def _replace_lost(self, grace: float) -> None:
        cluster, now = self._cluster, time.monotonic()
        seen = self._last_seen | dict.fromkeys(cluster.observed, now)
        lost = sorted((name for name in cluster.plan if now - seen.get(name, now) > grace), key=str)
        # A new job may get a lost one's name.
        self._last_seen = {name: seen[name] for name in cluster.plan.difference(lost) & {*seen}}
        if cluster.observed:
            self._n_early_ends = 0
        if lost:
            log.info("Replacing lost workers: %s", ", ".join(map(str, lost)))
            cluster.sync(cluster.scale_down, lost)
        if len(cluster.plan) < self._size:
            cluster.scale(self._size)

    def _forget_early_ends(self) -> None:
        """Asks SLURM which jobs ended before their workers connected, since Dask is not told."""
        cluster, self._queue_read_at = self._cluster, time.monotonic()
        connected = {*self._last_seen, *cluster.observed}
        awaited = {
            job.job_id: name
            for name, job in cluster.workers.items()
            if getattr(job, "cancel_command", None) == "scancel"
            and connected.isdisjoint(_workers_of(name, cluster.worker_spec.get(name, {})))
        }
        states = _ended_slurm_jobs() if awaited else {}
        if not (ended := [job_id for job_id in awaited if job_id in states]):
            return
        self._n_early_ends += len(ended)
        if self._n_early_ends >= MOST_EARLY_ENDS * len(cluster.workers) and not cluster.observed:
            raise ClusterError(
                f"{self._n_early_ends} jobs in a row ended before their workers connected, the "
                f"last of them job {ended[-1]} ({states[ended[-1]]}). Its log says why: see "
                f"slurm-{ended[-1]}.out, or the cluster file's `log_directory`."
            )
        for job_id in ended:
            log.warning(
                "Job %s ended (%s) before its worker connected, and will be replaced.",
                job_id,
                states[job_id],
            )
        cluster.sync(cluster.scale_down, [awaited[job_id] for job_id in ended])

    def _submit_refused(self) -> None:
        """Submits refused jobs again.

        A refusal ends the run only if the batch system has taken no job at all.
        """

        async def submit(job: Any) -> None:
            await job

        jobs = [*self._cluster.workers.values()]
        refused = [job for job in jobs if job.status == Status.created]
        try:
            for job in refused:
                self._cluster.sync(submit, job)
        except Exception as error:
            if len(refused) == len(jobs) and not self._has_had_jobs:
                raise self._failure(error) from None
            self._refused_at = time.monotonic()
            log.warning("A job was refused, and will be submitted again: %s", error)
        if jobs:
            self._has_had_jobs = True

    def _failure(self, error: Exception) -> ClusterError:
        return ClusterError(
            f"{self._described.kind} did not start: {str(error.__cause__ or error).strip()}\n"
            "Check the cluster file's options, and that this machine can submit jobs."
        )


def _workers_of(job_name: Any, spec: dict[str, Any]) -> list[Any]:
    return [f"{job_name}{suffix}" for suffix in spec["group"]] if "group" in spec else [job_name]


def _ended_slurm_jobs() -> dict[str, str]:
    """Returns the states of this user's ended jobs by id, or none if SLURM does not answer."""
    with suppress(OSError, subprocess.SubprocessError):
        listing = subprocess.check_output(
            ENDED_SLURM_JOBS.split(), text=True, stderr=subprocess.DEVNULL, timeout=SLURM_SECONDS
        )
        rows = (line.partition(",") for line in listing.splitlines())
        return {job_id: state for job_id, _, state in rows}
    return {}


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


def _unless_configured(settings: dict[str, Any]) -> dict[str, Any]:
    defaults = dask.config.merge(*dask.config.defaults)
    return {
        name: value
        for name, value in settings.items()
        if dask.config.get(name) == dask.config.get(name, config=defaults)
    }


def _safe_defaults(kind: Any, described: ClusterFile, private: str) -> dict[str, Any]:
    """Returns the options for TLS and loopback.

    Without them, these classes take tasks from anyone and serve pages to everyone.
    """
    ancestors = {each.__name__ for each in getattr(kind, "__mro__", ())}
    dashboard = {"dashboard_address": f"{LOOPBACK}:0"}
    keys = {} if {"protocol", "security"} & {*described.options} else {"security": True}
    if "JobQueueCluster" in ancestors:
        folder = str(Path(private).resolve())
        return {**keys, "scheduler_options": dashboard, "shared_temp_directory": folder}
    if "LocalCluster" in ancestors:
        return {**keys, **dashboard, "host": LOOPBACK, **({"protocol": "tls"} if keys else {})}
    return {}
