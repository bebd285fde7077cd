"""The one policy for faults of storage that may pass: in audio or the store, local or at a URL."""

import errno
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

FIRST_WAIT = 0.1  # seconds. It doubles each time, so all the waits come to about half a minute.
MOST_RETRIES = 9
MOST_SECONDS = 120.0  # for requests that are slow to fail

_PASSING_NUMBERS = {
    *("EIO", "EREMOTEIO", "ESTALE", "EAGAIN", "EBUSY", "ENOTCONN", "EMFILE", "ENFILE"),
    *("ENETDOWN", "ENETRESET", "ENETUNREACH", "EHOSTDOWN", "EHOSTUNREACH"),
}
# By name, since the libraries are optional and slow to import.
_PASSING_CLASSES = {
    *("ConnectionError", "TimeoutError"),
    *("HTTPClientError", "IncompleteReadError", "ResponseParserError"),  # botocore
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
}
_GIVEN_UP = "segvox tried again, with longer and longer waits, and the fault did not pass."


def patiently(
    action: Callable[Arguments, Result], *arguments: Arguments.args, **options: Arguments.kwargs
) -> Result:
    """Does something that is safe to repeat, again and again while it meets a passing fault.

    Calls may be nested: an outer one does not try again what an inner one has given up.
    """
    try:
        return action(*arguments, **options)
    except Exception as error:
        if not _is_worth_retrying(error):
            raise
    import tenacity  # only now, since most calls are on a hot path and succeed

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_worth_retrying),
        wait=tenacity.wait_exponential(FIRST_WAIT) + tenacity.wait_random(0, 2 * FIRST_WAIT),
        stop=tenacity.stop_after_attempt(MOST_RETRIES) | tenacity.stop_after_delay(MOST_SECONDS),
        reraise=True,
    )
    try:
        return retrying(action, *arguments, **options)
    except Exception as error:
        if _is_worth_retrying(error):
            error.add_note(_GIVEN_UP)
        raise


def passing_fault(error: BaseException) -> BaseException | None:
    """Returns the fault behind an error, if it is transient and so worth a retry.

    Causes count because libraries disguise them: fsspec calls a 503 from a web server "not found".
    """
    causes = [*_causes(error)]
    for cause in causes:
        if status := _http_status(cause):
            return cause if status in (408, 429, 500, 502, 503, 504) else None
    return next(filter(_is_passing, causes), None)


def _is_passing(error: BaseException) -> bool:
    if type(error).__module__.startswith("av."):  # FFmpeg says EIO of content that it cannot parse
        return False
    if isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in _PASSING_NUMBERS:
        return True
    return any(kind.__name__ in _PASSING_CLASSES for kind in type(error).__mro__)


def _is_worth_retrying(error: BaseException) -> bool:
    is_given_up = any(_GIVEN_UP in getattr(cause, "__notes__", ()) for cause in _causes(error))
    return not is_given_up and passing_fault(error) is not None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _http_status(error: BaseException) -> int | None:
    if isinstance(response := getattr(error, "response", None), dict):  # botocore
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(error, "status", None)
    return status if isinstance(status, int) and status >= 400 else None
