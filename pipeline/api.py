"""`segvox run` for Python. It imports late, because every command imports this package."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    """Runs a recipe on a corpus, as `segvox run` does. Running it again resumes.

    Args:
        recipe: The name of a built-in recipe, or the path of a YAML file or of a trained system.
        corpus: The folder with utterances.tsv and trials.tsv.
        out: The folder for the scores, the error rates and the report.
        client: A Dask client to run on. Without one, a local cluster is started.
        settings: Changes to the recipe, such as `{"ubm.max_duration": {"sweep": [1, 5]}}`.
        by: The columns that split results.tsv, such as `["condition7=Y+sex"]`.
        plugins: Python files with stages of your own.
        store: The folder or URL where the work is kept, if not in `out`.
        workers: The number of workers in the local cluster. By default, each core gets one.
        skip_bad_files: Whether to go on without the recordings that are unusable.
        overwrite: Whether to also replace files in `out` that were edited, or are not segvox's.
        quiet: Whether to print warnings alone, and no progress.

    Returns:
        An `xarray.Dataset`. Its `score` has the dimensions (system, *sweeps, trial), and each
            number of results.tsv has (system, *sweeps). `attrs["result"]` names the recipe's
            result.

    Example:
        >>> results = run("sgmm", "corpus", "my-run", settings={"seed.states": 16}, quiet=True)
        >>> results.score.dims
        ('system', 'trial')
        >>> float(results.eer_percent.sel(system=results.attrs["result"])) < 50
        True
    """
    from ..cluster.process_settings import tuned_interpreter

    assignments = [
        f"{name}={json.dumps(value, default=str, ensure_ascii=False)}"
        for name, value in (settings or {}).items()
    ]
    with tuned_interpreter():
        from .running.cluster_options import ClusterOptions
        from .running.job import Job
        from .running.starting import run_job

        job = Job(
            str(recipe),
            str(corpus),
            Path(out).expanduser(),
            assignments,
            [*map(str, plugins)],
            str(store) if store else None,
            skip_bad_files,
            overwrite,
            [by] if by and isinstance(by, str) else by,
        )
        options = ClusterOptions(workers, client=client)
        evaluation = run_job(job, job.graph(), options, owns_process=False, quiet=quiet)
        from .running.arrays import as_xarray

        return as_xarray(evaluation)
