"""The cluster on this machine: threads over kernels that release the GIL."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"
DASHBOARD_PAGES = ["distributed.http.scheduler.info", "distributed.http.statics"]  # they only show


@contextmanager
def local_cluster(n_workers: int | None, *, dashboard: bool = False) -> Iterator["Client"]:
    """Whoever reaches a Dask port can run code, so it is on loopback, behind throw-away keys."""
    import dask.config
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    # The HTTP ports take no keys, so they serve nothing that was not asked for.
    pages = {
        "distributed.scheduler.http.routes": [*DASHBOARD_PAGES] if dashboard else [],
        "distributed.worker.http.routes": [],
    }
    with (
        dask.config.set(pages),
        LocalCluster(
            n_workers=1,
            threads_per_worker=n_workers or CPU_COUNT,
            processes=False,
            host=LOOPBACK,
            protocol="tls",
            security=True,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": dashboard},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        if dashboard:
            logging.getLogger("segvox").info("Dashboard: %s", client.dashboard_link)
        yield client
