"""Starting any of Dask's cluster classes from a file, and keeping its workers up to strength."""

import logging
import pkgutil
import threading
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


@contextmanager
def launched_cluster(described: ClusterFile, shared_folder: Path) -> Iterator["Client"]:
    """`shared_folder` is where batch jobs can read their throw-away keys."""
    import dask.config
    from distributed import Client, SpecCluster

    kind, workers = pkgutil.resolve_name(described.kind), described.workers
    log.info("Starting %s", described.kind)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_unless_configured(SETTINGS)))
        private = stack.enter_context(TemporaryDirectory(prefix=".keys-", dir=shared_folder))
        options = dask.config.merge(_safe_defaults(kind, described, private), described.options)
        try:
            cluster = stack.enter_context(kind(**options))
            client = stack.enter_context(Client(cluster, set_as_default=False))
            if isinstance(workers, Range):
                cluster.adapt(minimum=workers.minimum, maximum=workers.maximum)
            elif workers:
                cluster.scale(workers)
            if isinstance(cluster, SpecCluster) and cluster.new_spec:  # it can add workers
                cluster.sync(_submitted, cluster)
                stack.enter_context(_replacing(cluster, fixed=not isinstance(workers, Range)))
        except Exception as error:  # each class has errors of its own
            raise ClusterError(
                f"{described.kind} did not start: {error.__cause__ or error}\n"
                "Check the cluster file's options, and that this machine can submit jobs."
            ) from None
        if not cluster.scheduler_address.startswith(("tls://", "wss://", "inproc://")):
            log.warning("This cluster has no TLS: whoever reaches its ports can run code as you.")
        yield client


async def _submitted(cluster: Any) -> None:
    """Raises what the batch system said, if it refused the jobs."""
    await cluster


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


@contextmanager
def _replacing(cluster: Any, *, fixed: bool) -> Iterator[None]:
    """Asks for a new job when one has ended, which a cluster of fixed size would never do."""
    import dask.config
    from dask.utils import parse_timedelta

    grace = parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
    n_workers, over = len(cluster.plan), threading.Event()

    def replace() -> None:
        last_seen: dict[Any, float] = {}
        while not over.wait(0.5):
            with suppress(RuntimeError):  # Dask's own thread changed the workers: look again
                now = time.monotonic()
                last_seen |= dict.fromkeys(cluster.observed, now)
                last_seen = {name: last_seen[name] for name in cluster.plan & {*last_seen}}
                if lost := [name for name, seen in last_seen.items() if now - seen > grace]:
                    log.info("Replacing lost workers: %s", ", ".join(map(str, lost)))
                    cluster.sync(cluster.scale_down, lost)
                    for name in lost:  # the new job may get the same name
                        del last_seen[name]
                if fixed and len(cluster.plan) < n_workers:
                    cluster.scale(n_workers)

    thread = threading.Thread(target=replace, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
