"""Starting any of Dask's cluster classes from a file, and keeping its workers up to strength."""

import logging
import math
import pkgutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import yaml
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from .errors import ClusterError, InputError
from .local import LOOPBACK

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("segvox")

SETTINGS = {
    # A worker that reaches its wall time counts against every task that it held.
    "distributed.scheduler.allowed-failures": 8,
    "distributed.scheduler.worker-ttl": "2 minutes",
    # Ask for workers at the first backlog, and keep places in a queue from one pass to the next.
    "distributed.adaptive.target-duration": "1s",
    "distributed.adaptive.wait-count": 60,
}
RETRY_SECONDS = 60.0
EXAMPLE = "A cluster file has `class`, `options` and `workers`: see docs/clusters.md."


class Range(BaseModel, extra="forbid"):
    minimum: NonNegativeInt = 0
    maximum: PositiveInt

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.minimum > self.maximum:
            raise ValueError("the minimum is above the maximum")
        return self


class ClusterFile(BaseModel, extra="forbid"):
    kind: str = Field(alias="class")
    options: dict[str, Any] = {}
    workers: Range | PositiveInt | None = None  # by default, those that the options start


class _Loader(yaml.SafeLoader):
    """YAML would read a wall time of 12:00:00 as the number 43200."""

    def number_or_time(self, node: yaml.ScalarNode) -> int | str:
        return node.value if ":" in node.value else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.number_or_time)


def read_cluster_file(file: Path) -> ClusterFile:
    """Its messages quote no values, since options may hold secrets."""
    try:
        described = ClusterFile.model_validate(yaml.load(file.read_bytes(), _Loader))
        pkgutil.resolve_name(described.kind)
    except OSError as error:
        raise InputError(f"--cluster {file}: {error.strerror}. {EXAMPLE}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{file}, line {line}: {error.problem}. {EXAMPLE}") from None
    except ValidationError as error:
        faults = (": ".join([*map(str, e["loc"][:1]), e["msg"]]) for e in error.errors())
        raise InputError(f"{file}: {'; '.join(faults)}. {EXAMPLE}") from None
    except (ImportError, AttributeError, ValueError, yaml.YAMLError) as error:
        raise InputError(
            f"{file}: {error}. `class` is a dotted name from an installed package, such as "
            "dask_jobqueue.SLURMCluster after `pip install segvox[slurm]`."
        ) from None
    return described


class Launcher:
    """`shared_folder` is where batch jobs can read their throw-away keys."""

    def __init__(self, described: ClusterFile, shared_folder: Path) -> None:
        self._described, self._shared_folder = described, shared_folder
        self._cluster: Any = None
        self._size = 0  # of a cluster that does not adapt
        self._last_seen: dict[Any, float] = {}  # by worker
        self._refused_at = -math.inf
        self._has_had_jobs = False

    @contextmanager
    def connect(self) -> Iterator["Client"]:
        import dask.config
        from distributed import Client

        log.info("Starting %s", self._described.kind)
        with (
            dask.config.set(_unless_configured(SETTINGS)),
            _silenced("tornado.application"),  # their tracebacks of what `tend` explains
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
        import dask.config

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

    def tend(self) -> None:
        """Replaces jobs that have ended or were refused, which Dask would go on counting on."""
        import dask.config
        from dask.utils import parse_timedelta

        if getattr(self._cluster, "new_spec", None):  # other kinds of cluster look after themselves
            grace = parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
            with suppress(RuntimeError):  # Dask's thread has just changed the workers
                self._replace_lost(grace)
                if time.monotonic() - self._refused_at > RETRY_SECONDS:
                    self._submit_refused()

    def _replace_lost(self, grace: float) -> None:
        cluster, now = self._cluster, time.monotonic()
        seen = self._last_seen | dict.fromkeys(cluster.observed, now)
        lost = sorted((name for name in cluster.plan if now - seen.get(name, now) > grace), key=str)
        # A new job may get a lost one's name.
        self._last_seen = {name: seen[name] for name in cluster.plan.difference(lost) & {*seen}}
        if lost:
            log.info("Replacing lost workers: %s", ", ".join(map(str, lost)))
            cluster.sync(cluster.scale_down, lost)
        if len(cluster.plan) < self._size:
            cluster.scale(self._size)

    def _submit_refused(self) -> None:
        """A refusal ends the run only if the batch system has taken no job at all."""
        from distributed import Status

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
        self._has_had_jobs |= bool(jobs)

    def _failure(self, error: Exception) -> ClusterError:
        return ClusterError(
            f"{self._described.kind} did not start: {str(error.__cause__ or error).strip()}\n"
            "Check the cluster file's options, and that this machine can submit jobs."
        )


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


def _unless_configured(settings: dict[str, Any]) -> dict[str, Any]:
    import dask.config

    defaults = dask.config.merge(*dask.config.defaults)
    return {
        name: value
        for name, value in settings.items()
        if dask.config.get(name) == dask.config.get(name, config=defaults)
    }


def _safe_defaults(kind: Any, described: ClusterFile, private: str) -> dict[str, Any]:
    """Left to themselves, these classes take tasks from anyone and serve pages to everyone."""
    ancestors = {each.__name__ for each in getattr(kind, "__mro__", ())}
    dashboard = {"dashboard_address": f"{LOOPBACK}:0"}
    keys = {} if {"protocol", "security"} & {*described.options} else {"security": True}
    if "JobQueueCluster" in ancestors:
        folder = str(Path(private).resolve())
        return {**keys, "scheduler_options": dashboard, "shared_temp_directory": folder}
    if "LocalCluster" in ancestors:
        return {**keys, **dashboard, "host": LOOPBACK, **({"protocol": "tls"} if keys else {})}
    return {}
