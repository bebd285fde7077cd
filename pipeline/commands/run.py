"""`segvox run` and `segvox resume`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import (
    Assignments,
    ClusterFile,
    Dashboard,
    Overwrite,
    Scheduler,
    SchedulerFile,
    SkipBadFiles,
    SplitBy,
    TlsCaFile,
    TlsCert,
    TlsKey,
    Wait,
    Workers,
)

if TYPE_CHECKING:
    from ..graph.nodes import Graph
    from ..running.cluster_options import ClusterOptions
    from ..running.evaluation import Evaluation
    from ..running.job import Job

app = typer.Typer()


@app.command()
def run(
    ctx: typer.Context,
    recipe: Annotated[
        str,
        typer.Argument(
            help="A YAML file, a name from `segvox recipes`, or a trained system's folder."
        ),
    ],
    corpus: Annotated[
        str, typer.Option(metavar="DIR", help="The folder with utterances.tsv and trials.tsv.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    settings: Assignments = None,
    by: SplitBy = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    scheduler_file: SchedulerFile = None,
    cluster: ClusterFile = None,
    store: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep the work here, and not in --out.")
    ] = None,
    plugin: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Load your own stages from this file.")
    ] = None,
    skip_bad_files: SkipBadFiles = False,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the work that is left, and do none of it.")
    ] = False,
    dashboard: Dashboard = False,
    wait: Wait = None,
    tls_ca_file: TlsCaFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """Run a recipe on a corpus, from audio to error rates. Running again resumes."""
    from ..running.cluster_options import ClusterOptions, given_options
    from ..running.job import Job
    from ..running.stopping import stopping_at_signals

    settings, plugin, by, given = settings or [], plugin or [], by or [], given_options(ctx.params)
    job = Job(recipe, corpus, out, settings, plugin, store, skip_bad_files, overwrite, by, given)
    cluster_options = ClusterOptions.of(given)
    if dry_run:
        from ..running.dry_run import plan, plan_as_text

        if not cluster_options.is_local:
            cluster_options.pool(out)  # checks the cluster file
        print(plan_as_text(plan(job)))
    else:
        with stopping_at_signals():
            run_and_show(job, job.graph(), cluster_options)


@app.command()
def resume(
    ctx: typer.Context,
    out: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of the run.")],
    workers: Workers = None,
    scheduler: Scheduler = None,
    scheduler_file: SchedulerFile = None,
    cluster: ClusterFile = None,
    overwrite: Overwrite = False,
    dashboard: Dashboard = False,
    wait: Wait = None,
    tls_ca_file: TlsCaFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """Go on with a run that was stopped, on the same cluster unless another is named."""
    from ..running.cluster_options import PLACES, ClusterOptions, given_options
    from ..running.resuming import last_job
    from ..running.stopping import stopping_at_signals

    with stopping_at_signals():
        job, graph = last_job(out)
        if (given := given_options(ctx.params)).keys().isdisjoint(PLACES):
            given = {**job.cluster, **given}
        job = replace(job, overwrite=overwrite, cluster=given)
        run_and_show(job, graph, ClusterOptions.of(given))


def run_and_show(job: "Job", graph: "Graph", cluster_options: "ClusterOptions") -> None:
    """Runs the job and prints its results."""
    from ..running.starting import run_job

    evaluation = run_job(job, graph, cluster_options, owns_process=True)
    _show(job, graph, evaluation)


def _show(job: "Job", graph: "Graph", evaluation: "Evaluation") -> None:
    from ..results import summary
    from ..results.folder import SCORES
    from ..running.conclusions import calibrated_systems

    runner, assessment = evaluation.runner, evaluation.assessment
    print(f"\n{summary.summary(assessment, calibrated=calibrated_systems(runner))}\n")
    if graph.recipe.options.get("split_by") and assessment.splits:
        print(f"{summary.as_text(summary.splits(assessment))}\n")
    print(f"Scores of {runner.result}: {job.out / SCORES}")
    print(f"Error rates: {job.out / 'results.tsv'}")
    print(f"Report: {job.out / 'report.html'}")
