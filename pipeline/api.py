"""The Python twin of `segvox run`. It imports late, because every command imports this package."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..cluster.errors import InputError

if TYPE_CHECKING:
    import xarray
    from distributed import Client


def run(
    recipe: str | PathLike[str],
    corpus: str | PathLike[str],
    out: str | PathLike[str],
    client: "Client | None" = None,
    *,
    settings: Mapping[str, Any] | None = None,
    by: str | Sequence[str] = (),
    plugins: Sequence[str | PathLike[str]] = (),
    store: str | PathLike[str] | None = None,
    workers: int | None = None,
    skip_bad_files: bool = False,
    overwrite: bool = False,
    quiet: bool = False,
) -> "xarray.Dataset":
    """Runs or resumes a recipe, on `client` or else on a local cluster of `workers` threads.

    `settings` is like `--set`: `{"ubm.max_duration": {"sweep": [1, 5]}}`. The result has `score`
    by system and trial, and each column of `results.tsv` by system. Every sweep is a dimension.
    `by` is like `--by`: the columns that split `results.tsv`, such as `["condition7=Y+sex"]`.
    `overwrite` also replaces files in `out` that segvox did not write, or that were edited.
    """
    from ..cluster.workers.local import local_cluster
    from ..cluster.workers.pool import DaskPool
    from ..cluster.workers.remote import RemotePool
    from .running.arrays import as_xarray
    from .running.evaluation import evaluate
    from .running.job import Job

    if by:
        settings = {**(settings or {}), "split_by": by if isinstance(by, str) else list(by)}
    assignments = [
        f"{name}={json.dumps(value, default=str, ensure_ascii=False)}"
        for name, value in (settings or {}).items()
    ]
    files, where = [*map(str, plugins)], str(store) if store else None
    folder = Path(out).expanduser()
    job = Job(
        str(recipe), str(corpus), folder, assignments, files, where, skip_bad_files, overwrite
    )
    if client and workers:
        raise InputError("`workers` is for the local cluster. Give it or `client`, not both.")
    given = client and RemotePool(partial(nullcontext, client))
    with closing(given or DaskPool(partial(local_cluster, workers))) as pool:
        return as_xarray(evaluate(job, pool, quiet=quiet))
