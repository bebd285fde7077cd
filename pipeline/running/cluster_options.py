"""Where a run's tasks should go, as the command line or the caller says."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ...cluster.errors import InputError
from ...cluster.workers.fork_safety import made_ready_to_fork
from ...cluster.workers.forking import ForkedPool
from ...cluster.workers.local import local_cluster
from ...cluster.workers.pool import DaskPool
from ...cluster.workers.remote import RemotePool, TlsFiles, cluster_in_file, existing_cluster
from ...kernels.compile.jit import prepare_for_kernels
from ...kernels.compile.target import IS_FIRST_USE

if TYPE_CHECKING:
    from distributed import Client

KEY_FILES = ("tls_ca_file", "tls_cert", "tls_key")
FILES = ("cluster", "scheduler_file", *KEY_FILES)
PLAIN = ("workers", "scheduler", "wait", "dashboard")
PLACES = ("workers", "scheduler", "scheduler_file", "cluster")


def given_options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Picks a command's cluster options, in the form in which a run's manifest keeps them."""
    plain = {name: parameters[name] for name in PLAIN}
    files = {name: str(Path(parameters[name]).absolute()) for name in FILES if parameters[name]}
    return files | {n: v for n, v in plain.items() if v is not None and v is not False}


@dataclass(frozen=True)
class ClusterOptions:
    workers: int | None = None
    scheduler: str | None = None
    cluster: Path | None = None
    keys: TlsFiles = TlsFiles()  # noqa: RUF009 (a tuple)
    wait: float | None = None
    dashboard: bool = False
    scheduler_file: Path | None = None
    client: "Client | None" = None

    def __post_init__(self) -> None:
        if self.client and self.workers:
            raise InputError("`workers` is for the local cluster. Give it or `client`, not both.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"`workers` is {self.workers}. Give 1 or more, or leave it out.")
        if len([name for name in PLACES if getattr(self, name) is not None]) > 1:
            raise InputError(
                "give only one of --workers, --scheduler, --scheduler-file and --cluster."
            )
        if any(self.keys) and not (self.scheduler or self.scheduler_file):
            raise InputError(
                "the --tls options are for --scheduler. Other clusters make their own."
            )
        if self.dashboard and not find_spec("bokeh"):
            raise InputError("the dashboard needs Bokeh: pip install 'segvox[dashboard]'.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Takes the options by their names in the commands."""
        files = {name: Path(options[name]) for name in FILES if options.get(name)}
        keys = TlsFiles(*(files.pop(name, None) for name in KEY_FILES))
        plain = {name: options[name] for name in PLAIN if name in options}
        return cls(keys=keys, **plain, **files)  # pyright: ignore[reportArgumentType]

    @property
    def is_local(self) -> bool:
        places = self.scheduler, self.scheduler_file, self.cluster, self.client
        return all(place is None for place in places)

    def pool(self, out: Path, *, owns_process: bool = False) -> DaskPool:
        """Gives the pool of workers, whose cluster starts only when it is given a task."""
        if self.client is not None:
            return RemotePool(partial(nullcontext, self.client))
        if self.scheduler is not None:
            return RemotePool(partial(existing_cluster, self.scheduler, self.keys), self.wait)
        if self.scheduler_file is not None:
            connect = partial(cluster_in_file, self.scheduler_file, self.keys, self.wait)
            return RemotePool(connect, self.wait)
        if self.cluster is not None:
            from ...cluster.workers.cluster_file import read_cluster_file
            from ...cluster.workers.launching import Launcher

            launcher = Launcher(read_cluster_file(self.cluster), out)
            return RemotePool(launcher.connect, self.wait, launcher.replace_lost_jobs)
        # At first use, each process would compile the kernels for itself.
        if self.workers != 1 and not IS_FIRST_USE and made_ready_to_fork(owns_process=owns_process):
            return ForkedPool(
                self.workers, self.wait, dashboard=self.dashboard, prepare=prepare_for_kernels
            )
        return DaskPool(partial(local_cluster, self.workers, dashboard=self.dashboard))
