"""The cluster on this machine."""

import datetime
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..process_settings import dask_settings, silent_dask

if TYPE_CHECKING:
    from distributed import Client, Security

LOOPBACK = "127.0.0.1"
DASHBOARD_PAGES = ["distributed.http.scheduler.info", "distributed.http.statics"]  # they only show

SETTINGS = {
    # The HTTP ports take no keys, so they serve nothing that was not asked for.
    "distributed.worker.http.routes": [],
    # Dask shares the cores with the tasks, so what one machine has no use for is turned off.
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.low-level-log-length": 0,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


@contextmanager
def local_cluster(n_threads: int | None, *, dashboard: bool = False) -> Iterator["Client"]:
    """Starts a cluster on loopback, behind throw-away TLS keys.

    Whoever reaches an open Dask port could run code.

    Its one worker is in this process. With 0 threads there is none, and others are to join.
    """
    from dask.system import CPU_COUNT
    from distributed import Client, Scheduler, SpecCluster, Worker

    pages = {"distributed.scheduler.http.routes": [*DASHBOARD_PAGES] if dashboard else []}
    keys = throw_away_keys()
    worker = {"cls": Worker, "options": worker_options(keys, n_threads or CPU_COUNT)}
    with (
        dask_settings(SETTINGS | pages),
        silent_dask(),
        SpecCluster(
            scheduler={"cls": Scheduler, "options": {**_ports(keys), "dashboard": dashboard}},
            workers={} if n_threads == 0 else {"local": worker},
            security=keys,
            silence_logs=logging.CRITICAL,  # pyright: ignore[reportArgumentType]
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        _hasten_streams(client)
        if dashboard:
            logging.getLogger("segvox").info("Dashboard: %s", client.dashboard_link)
        yield client


def send_at_once(stream: Any) -> None:
    """Stops Dask from saving up messages for 2 to 10 ms, which idles the cores between maps."""
    stream.interval = 0


def _hasten_streams(client: Any) -> None:
    """Reaches every stream that begins in this process, also those to workers that join later."""
    from distributed import SchedulerPlugin

    class Prompt(SchedulerPlugin):
        def add_worker(self, scheduler: Any, worker: str) -> None:
            send_at_once(scheduler.stream_comms[worker])

    scheduler = client.cluster.scheduler
    scheduler.add_plugin(Prompt(), name="segvox-prompt")
    streams = [*scheduler.client_comms.values(), *scheduler.stream_comms.values()]
    streams += [worker.batched_stream for worker in client.cluster.workers.values()]
    for stream in (client.scheduler_comm, *streams):
        send_at_once(stream)


def worker_options(keys: "Security", n_threads: int) -> dict[str, Any]:
    return {**_ports(keys), "nthreads": n_threads, "memory_limit": None, "dashboard": False}


def _ports(keys: "Security") -> dict[str, Any]:
    addresses = {"host": LOOPBACK, "port": 0, "dashboard_address": f"{LOOPBACK}:0"}
    return {**addresses, "protocol": "tls", "security": keys}


def throw_away_keys() -> "Security":
    """Makes keys as `Security.temporary` does, but on an elliptic curve, since RSA is slow."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from distributed import Security

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=segvox")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + 365 * day)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem).decode()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode()
    roles = ("client", "scheduler", "worker")
    return Security(
        require_encryption=True,
        tls_ca_file=certificate,
        **{f"tls_{role}_cert": certificate for role in roles},
        **{f"tls_{role}_key": secret for role in roles},
    )
