"""Keeping a run's journal, which is what `segvox status` shows."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ...cluster.errors import SegvoxError
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.journal import Attempt, Journal
from ...cluster.urls import redact
from ...stages.engine.progress import Progress
from .display import repeating

SECONDS_BETWEEN_ENTRIES = 2.0


@contextmanager
def journalled(
    attempt: Attempt, index: StoreIndex, stages: Mapping[str, Progress]
) -> Iterator[None]:
    journal = Journal(index.store, attempt)

    def write(**news: Any) -> None:
        shown = [_entry(stage) for stage in stages.values()]
        journal.write(stages=shown, shelves=sorted(index.used.copy()), **news)

    def write_if_due() -> None:
        if time.time() - journal.attempt.updated > SECONDS_BETWEEN_ENTRIES:
            with suppress(SegvoxError):  # the tasks meet the same fault, and report it
                write()

    write()
    try:
        with repeating(write_if_due):
            yield
    except BaseException as error:
        state = "failed" if isinstance(error, Exception) else "stopped"
        with suppress(SegvoxError):
            write(state=state, error=reason_for(error))
        raise
    write(state="finished")
    journal.supersede_earlier()


def reason_for(error: BaseException) -> str:
    if isinstance(error, SegvoxError | KeyboardInterrupt):
        return str(error) or "interrupted"
    return redact(f"{type(error).__name__}: {error}")


def _entry(stage: Progress) -> dict[str, Any]:
    return {
        "name": stage.name,
        "state": stage.state,
        "share_done": round(stage.share_done, 3),
        "seconds": round(stage.seconds, 1),
        "computed": stage.computed,
        "reused": stage.reused,
        "unusable": len({fingerprint for fingerprint, _ in stage.problems}),
    }
