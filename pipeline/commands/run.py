"""`segvox run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from distributed import Client

    from ..job import Job

app = typer.Typer()

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="STAGE.SETTING=VALUE", help="Changes a setting. Repeatable."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Threads on this machine. By default, one for each core.")
]


@app.command()
def run(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or a name from `segvox recipes`.")],
    corpus: Annotated[
        str, typer.Option(metavar="DIR", help="Holds utterances.tsv and trials.tsv.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    settings: Settings = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Runs on an existing Dask cluster.")
    ] = None,
    store: Annotated[
        str | None, typer.Option(metavar="URL", help="Where work is kept, if not in --out.")
    ] = None,
    plugin: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Python with stages of your own.")
    ] = None,
    skip_bad_files: Annotated[
        bool, typer.Option("--skip-bad-files", help="Goes on without unusable recordings.")
    ] = False,
) -> None:
    """Run a recipe on a corpus, from audio to error rates. Running again resumes."""
    from ..job import Job

    job = Job(recipe, corpus, out, settings or (), plugin or (), store, skip_bad_files)
    run_and_show(job, workers, scheduler)


def run_and_show(job: "Job", workers: int | None, scheduler: str | None = None) -> None:
    from contextlib import closing

    from ...cluster.local import local_cluster
    from ...cluster.pool import DaskPool
    from ..evaluation import evaluate
    from ..results import closing_table

    def connect() -> "AbstractContextManager[Client]":
        from distributed import Client

        return Client(scheduler) if scheduler else local_cluster(workers)

    with closing(DaskPool(connect)) as pool:
        evaluation = evaluate(job, pool)
    print(f"\n{closing_table(evaluation.runner, evaluation.assessment)}\n")
    print(f"Scores of {evaluation.runner.graph.result}: {job.out / 'scores.tsv'}")
    print(f"Error rates: {job.out / 'results.tsv'}")
    print(f"Report: {job.out / 'report.html'}")
