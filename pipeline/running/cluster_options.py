"""Where the command line says that a run's tasks should go."""

from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from ...cluster.errors import InputError
from ...cluster.workers.forking import ForkedPool, can_fork
from ...cluster.workers.local import local_cluster
from ...cluster.workers.pool import DaskPool
from ...cluster.workers.remote import RemotePool, TlsFiles, existing_cluster
from ...kernels.compile.target import IS_FIRST_USE


@dataclass(frozen=True)
class ClusterOptions:
    workers: int | None = None
    scheduler: str | None = None
    cluster: Path | None = None
    keys: TlsFiles = TlsFiles()  # noqa: RUF009 (a tuple)
    wait: float | None = None
    dashboard: bool = False

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.workers, self.scheduler, self.cluster)) > 1:
            raise InputError("give only one of --workers, --scheduler and --cluster.")
        if any(self.keys) and not self.scheduler:
            raise InputError(
                "the --tls options are for --scheduler. Other clusters make their own."
            )
        if self.dashboard and not find_spec("bokeh"):
            raise InputError("the dashboard needs Bokeh: pip install 'segvox[dashboard]'.")

    @property
    def is_local(self) -> bool:
        return self.scheduler is None and self.cluster is None

    def pool(self, out: Path, *, owns_process: bool = False) -> DaskPool:
        """Gives the pool of workers, whose cluster starts only when it is given a task."""
        if self.scheduler is not None:
            return RemotePool(partial(existing_cluster, self.scheduler, self.keys), self.wait)
        if self.cluster is not None:
            from ...cluster.workers.cluster_file import read_cluster_file
            from ...cluster.workers.launching import Launcher

            launcher = Launcher(read_cluster_file(self.cluster), out)
            return RemotePool(launcher.connect, self.wait, launcher.replace_lost_jobs)
        # At first use, each process would compile the kernels for itself.
        if owns_process and can_fork() and self.workers != 1 and not IS_FIRST_USE:
            return ForkedPool(self.workers, self.wait, dashboard=self.dashboard)
        return DaskPool(partial(local_cluster, self.workers, dashboard=self.dashboard))
