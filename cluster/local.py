"""The cluster on this machine: threads over kernels that release the GIL."""

import datetime
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client, Security

LOOPBACK = "127.0.0.1"
DASHBOARD_PAGES = ["distributed.http.scheduler.info", "distributed.http.statics"]  # they only show

# Dask shares this process's GIL with the tasks, so what one worker has no use for is turned off.
WITHOUT_HOUSEKEEPING = {
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-saturation": "inf",
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


@contextmanager
def local_cluster(n_workers: int | None, *, dashboard: bool = False) -> Iterator["Client"]:
    """Whoever reaches a Dask port can run code, so it is on loopback, behind throw-away keys."""
    import dask.config
    from dask.system import CPU_COUNT
    from distributed import Client, Scheduler, SpecCluster, Worker

    # The HTTP ports take no keys, so they serve nothing that was not asked for.
    pages = {
        "distributed.scheduler.http.routes": [*DASHBOARD_PAGES] if dashboard else [],
        "distributed.worker.http.routes": [],
    }
    keys = throw_away_keys()
    ports = {"host": LOOPBACK, "port": 0, "dashboard_address": f"{LOOPBACK}:0"}
    node = {**ports, "protocol": "tls", "security": keys}
    threads = {"nthreads": n_workers or CPU_COUNT, "memory_limit": None, "dashboard": False}
    with (
        dask.config.set(WITHOUT_HOUSEKEEPING | pages),
        SpecCluster(
            scheduler={"cls": Scheduler, "options": {**node, "dashboard": dashboard}},
            workers={"local": {"cls": Worker, "options": {**node, **threads}}},
            security=keys,
            silence_logs=logging.CRITICAL,  # pyright: ignore[reportArgumentType]
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        if dashboard:
            logging.getLogger("segvox").info("Dashboard: %s", client.dashboard_link)
        yield client


def throw_away_keys() -> "Security":
    """As `Security.temporary`, but on an elliptic curve: RSA takes some tenths of a second."""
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
