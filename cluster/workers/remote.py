"""Workers in other processes, which may be late, set up wrongly, killed or cut off."""

import asyncio
import json
import logging
import os
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import ClusterError, InputError
from ..process_settings import silent_dask
from .environment import CURE, check_software, software
from .monitor import WorkerMonitor, ask_scheduler, listed, lost_scheduler, worker_name
from .payloads import Check, EnvironmentMismatchError, shared_payload, task_payload
from .pool import Connect, DaskPool

if TYPE_CHECKING:
    from distributed import Client, Security

log = logging.getLogger("segvox")

CONNECT_SECONDS = 10
CHECK_SECONDS = 60
FILE_SECONDS = 60  # for a scheduler that is started together with the run


class RemotePool(DaskPool):
    """Runs tasks on a cluster's workers, whose environments it checks first.

    `patience` is the longest time without a healthy worker, in seconds (see `WorkerMonitor`).

    `replace_lost_jobs` is called before each look, and may end the run with a ClusterError.
    """

    def __init__(
        self,
        connect: Connect,
        patience: float | None = None,
        replace_lost_jobs: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(connect)
        self._patience, self._replace_lost_jobs = patience, replace_lost_jobs
        self.require(partial(check_software, software()))

    def require(self, check: Check) -> None:
        self._checks.append(check)

    def _begin(self, client: "Client") -> None:
        log.info("Scheduler: %s", client.scheduler.address)  # pyright: ignore[reportOptionalMemberAccess]
        if "dashboard" in ask_scheduler(client, "identity", n_workers=0)["services"]:
            log.info("Dashboard: %s", client.dashboard_link)
        can_replace = self._replace_lost_jobs is not None
        monitor = WorkerMonitor(client, self._patience, self._resubmit, can_replace=can_replace)
        self.n_threads = monitor.look()
        self._start_monitor(monitor, self._replace_lost_jobs)
        if mismatch := self._check_environments(client):
            raise mismatch

    def _check_environments(self, client: "Client") -> ClusterError | None:
        """Returns an error that names the workers which are set up wrongly, if there are any.

        A worker that does not answer makes the checks at its first task.
        """

        async def ask_workers() -> Any:
            trial = task_payload(shared_payload(str, self._checks), "")
            question: Any = client.run(pickle.loads, trial, on_error="return")
            with suppress(TimeoutError):
                return await asyncio.wait_for(question, CHECK_SECONDS)
            return {}

        answers, faults = self._wait_for(client, ask_workers()), []
        for address, worker in ask_scheduler(client, "identity", n_workers=-1)["workers"].items():
            name, answer = worker_name(address, worker["name"]), answers.get(address)
            if isinstance(answer, EnvironmentMismatchError):
                faults.append(f"worker {name}: {answer}")
            elif isinstance(answer, Exception) and not isinstance(answer, OSError):
                faults.append(f"worker {name}: it cannot load this run's code ({answer}). {CURE}")
        return ClusterError(listed(faults)) if faults else None

    def _explained(self, label: str, error: Exception) -> Exception:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        if self._failure or (client := self._client) is None:
            return self._failure or error
        if isinstance(error, KilledWorker):
            name = worker_name(error.last_worker.address, error.last_worker.name)
            return ClusterError(
                f"{error.allowed_failures + 1} workers died while they had one task of {label}, "
                f"the last of them {name}. If its log shows that memory or wall time ran out, give "
                "the workers more. Run again to resume."
            )
        if isinstance(error, CancelledError | ClosedClientError) or client.status != "running":
            return lost_scheduler()
        if isinstance(error, EnvironmentMismatchError | ImportError | AttributeError):
            # The worker joined after the first check.
            return self._check_environments(client) or error
        return super()._explained(label, error)


class TlsFiles(NamedTuple):
    """The files for TLS. Those not given come from Dask's configuration."""

    ca_file: Path | None = None
    cert: Path | None = None
    key: Path | None = None

    def security(self) -> "Security":
        from distributed import Security

        names = ("tls_ca_file", "tls_client_cert", "tls_client_key")
        files = {name: os.fspath(file) for name, file in zip(names, self, strict=True) if file}
        return Security(**files)


def cluster_in_file(
    file: Path, keys: TlsFiles, patience: float | None
) -> AbstractContextManager["Client"]:
    """Connects to the scheduler that wrote a file, which may be yet to appear."""
    patience = FILE_SECONDS if patience is None else patience
    deadline = time.monotonic() + patience
    if not file.exists():
        log.info("Waiting for a scheduler to write %s", file)
    while True:
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # or half written
            return existing_cluster(json.loads(file.read_bytes())["address"], keys)
        if time.monotonic() > deadline:
            raise ClusterError(
                f"--scheduler-file {file} names no scheduler after {patience:g} s. Start one with "
                f"`dask scheduler --scheduler-file {file}`, or give a longer --wait."
            )
        time.sleep(0.2)


@contextmanager
def existing_cluster(address: str, keys: TlsFiles) -> Iterator["Client"]:
    from distributed import Client

    security = keys.security()
    if "://" not in address and security.require_encryption:
        address = f"tls://{address}"
    if address.startswith("tls://") and not (security.tls_ca_file and security.tls_client_cert):
        raise InputError(f"{address} needs keys. Give --tls-ca-file, --tls-cert and --tls-key.")
    log.info("Connecting to %s", address)
    try:
        client = Client(address, security=security, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"--scheduler {address}: {error}. Give one like tls://host:8786."
        ) from None
    except OSError as error:
        raise ClusterError(
            f"cannot connect to the scheduler at {address}: {error.__cause__ or error}. Check that "
            "it runs and can be reached from here, and that both sides have the same TLS keys."
        ) from None
    with silent_dask():  # it would print tracebacks of what the pool explains
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=1)  # it may still be looking for a scheduler that it has lost
