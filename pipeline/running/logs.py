"""A run's log, which holds its own lines alone although runs in threads share one logger."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ...cluster.urls import redact
from .display import log
from .journalling import reason_for

# A run's threads start from a copy of its context. What others log concerns every run.
_LOG_FILE: ContextVar[Path] = ContextVar("log file")


@contextmanager
def logging_to(file: Path, *, quiet: bool) -> Iterator[None]:
    to_file, token = ToFile(file), _LOG_FILE.set(file)
    handlers = [to_file, ToStderr(logging.WARNING if quiet else logging.INFO)]
    log.setLevel(logging.INFO)
    log.propagate = False
    for handler in handlers:
        handler.addFilter(lambda _: _LOG_FILE.get(file) == file)
        log.addHandler(handler)
    try:
        yield
    except BaseException as error:
        to_file.handle(logging.makeLogRecord({"msg": f"Stopped: {reason_for(error)}"}))
        raise
    finally:
        _LOG_FILE.reset(token)
        for handler in handlers:
            log.removeHandler(handler)
            handler.close()


class ToStderr(logging.Handler):
    """Looks up the stream at each line, since the bars put their own in its place."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # the terminal has gone
            print(redact(record.getMessage().rstrip()), file=sys.stderr, flush=True)


class ToFile(logging.Handler):
    def __init__(self, file: Path) -> None:
        super().__init__()
        self._file = file
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        # A full disk is reported by whatever it really stops.
        with suppress(OSError), self._file.open("a", encoding="utf-8") as lines:
            print(redact(self.format(record)), file=lines)
