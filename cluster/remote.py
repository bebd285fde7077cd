"""Workers in other processes, which may be late, unfit, killed or cut off."""

import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .errands import Check, UnfitError, errand, parcel_of
from .errors import ClusterError, InputError
from .fitness import CURE, check_software, software
from .lookout import Lookout, identity, lost_scheduler, worker_name
from .pool import Connect, DaskPool

if TYPE_CHECKING:
    from distributed import Client, Security

log = logging.getLogger("segvox")

CONNECT_SECONDS = 10
CHECK_SECONDS = 60
WORKERS_LISTED = 5


class RemotePool(DaskPool):
    """`patience` is the longest time without any worker, in seconds (see `Lookout`).

    `tend` is called at each look, and may end the run with a ClusterError.
    """

    def __init__(
        self,
        connect: Connect,
        patience: float | None = None,
        tend: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(connect)
        self._patience, self._tend = patience, tend
        self.require(partial(check_software, software()))

    def require(self, check: Check) -> None:
        self._checks.append(check)

    def _begin(self, client: "Client") -> None:
        log.info("Scheduler: %s", _address(client))
        if "dashboard" in identity(client)["services"]:
            log.info("Dashboard: %s", client.dashboard_link)
        if unfit := self._unfit_workers(client):
            raise unfit
        lookout, over = Lookout(client, self._patience), threading.Event()
        self.n_threads = lookout.look()
        watch = threading.Thread(target=self._watch, args=(lookout, over), daemon=True)
        watch.start()
        self._resources.callback(watch.join, timeout=1)  # lest it submit a job during the close
        self._resources.callback(over.set)

    def _watch(self, lookout: Lookout, over: threading.Event) -> None:
        try:
            while not over.wait(lookout.INTERVAL):
                self._tend()
                self.n_threads = lookout.look()
        except ClusterError as error:
            self.stop(error)

    def _unfit_workers(self, client: "Client") -> ClusterError | None:
        """A worker that does not answer makes the checks at its first task."""
        trial, answers = errand(parcel_of(str, self._checks), ""), {}
        with suppress(TimeoutError):
            answers: Any = client.sync(
                client.run, pickle.loads, trial, on_error="return", callback_timeout=CHECK_SECONDS
            )
        faults = []
        for address, worker in identity(client, n_workers=-1)["workers"].items():
            name, answer = worker_name(address, worker["name"]), answers.get(address)
            if isinstance(answer, UnfitError):
                faults.append(f"worker {name}: {answer}")
            elif isinstance(answer, Exception) and not isinstance(answer, OSError):
                faults.append(f"worker {name}: it cannot load this run's code ({answer}). {CURE}")
        if len(faults) > WORKERS_LISTED:
            faults[WORKERS_LISTED:] = [f"and {len(faults) - WORKERS_LISTED} more workers"]
        return ClusterError("\n".join(faults)) if faults else None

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
        if isinstance(error, UnfitError | ImportError | AttributeError):  # a worker that came late
            return self._unfit_workers(client) or error
        return super()._explained(label, error)


def _address(client: Any) -> str:
    return client.scheduler.address


class Keys(NamedTuple):
    """The files for TLS. Those not given come from Dask's configuration."""

    ca_file: Path | None = None
    cert: Path | None = None
    key: Path | None = None

    def security(self) -> "Security":
        from distributed import Security

        names = ("tls_ca_file", "tls_client_cert", "tls_client_key")
        files = {name: os.fspath(file) for name, file in zip(names, self, strict=True) if file}
        return Security(**files)


@contextmanager
def existing_cluster(address: str, keys: Keys) -> Iterator["Client"]:
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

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
    with silence_logging_cmgr(logging.CRITICAL):  # Dask's tracebacks of what the pool explains
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=1)  # it may still be looking for a scheduler that it has lost
