"""`segvox run`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..running.cluster_options import ClusterOptions
    from ..running.job import Job

app = typer.Typer()

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="STAGE.SETTING=VALUE", help="Changes a setting. Repeatable."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Workers on this machine. By default, one for each core.")
]


def _pem(what: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, metavar="FILE", help=f"For tls://: {what}")


@app.command()
def run(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or a name from `segvox recipes`.")],
    corpus: Annotated[
        str, typer.Option(metavar="DIR", help="Holds utterances.tsv and trials.tsv.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    settings: Settings = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMNS",
            help="Splits results by a column of the trials or the corpus. Cross columns with +, "
            "and keep one value with =, as in condition7=Y+sex. Repeatable.",
        ),
    ] = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Runs on an existing Dask cluster.")
    ] = None,
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Starts the cluster that this describes.")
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
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite",
            help="Replaces files in --out that segvox did not write, or that were edited.",
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Lists the work that is left, and does none of it.")
    ] = False,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Serves Dask's dashboard for a local run too.")
    ] = False,
    wait: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="SECONDS", help="Gives up after so long without a worker that can go on."
        ),
    ] = None,
    tls_ca_file: Annotated[Path | None, _pem("the authority's certificate.")] = None,
    tls_cert: Annotated[Path | None, _pem("this client's certificate.")] = None,
    tls_key: Annotated[Path | None, _pem("this client's private key.")] = None,
) -> None:
    """Run a recipe on a corpus, from audio to error rates. Running again resumes."""
    from ...cluster.workers.remote import TlsFiles
    from ..running.cluster_options import ClusterOptions
    from ..running.job import Job

    if by:
        settings = [*(settings or ()), f"split_by={json.dumps(by, ensure_ascii=False)}"]
    job = Job(recipe, corpus, out, settings or (), plugin or (), store, skip_bad_files, overwrite)
    cluster_options = ClusterOptions(
        workers, scheduler, cluster, TlsFiles(tls_ca_file, tls_cert, tls_key), wait, dashboard
    )
    if dry_run:
        from ..running.dry_run import plan, plan_as_text

        cluster_options.pool(out)  # checks the cluster file
        print(plan_as_text(plan(job)))
    else:
        run_and_show(job, cluster_options)


def run_and_show(job: "Job", cluster_options: "ClusterOptions") -> None:
    from ..running.stopping import stopping_at_signals

    with stopping_at_signals():
        from ..results import summary
        from ..running.conclusions import closing_table
        from ..running.evaluation import evaluate

        job.graph()  # imports its stages, before any worker is forked
        pool = cluster_options.pool(job.out, owns_process=True)
        try:
            evaluation = evaluate(job, pool)
        finally:
            # Closing the local cluster would wait for its tasks, which end with the process.
            if not (cluster_options.is_local and isinstance(sys.exception(), KeyboardInterrupt)):
                pool.close()
    print(f"\n{closing_table(evaluation.runner, evaluation.assessment)}\n")
    if evaluation.runner.graph.recipe.options.get("split_by") and evaluation.assessment.splits:
        print(f"{summary.as_text(summary.splits(evaluation.assessment))}\n")
    print(f"Scores of {evaluation.runner.result}: {job.out / 'scores.tsv'}")
    print(f"Error rates: {job.out / 'results.tsv'}")
    print(f"Report: {job.out / 'report.html'}")
