"""`segvox resume`: the job that a run's folder was last given."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..graph.nodes import Graph
from ..results.folder import RECIPE, RunFolder, store_of
from .job import Job


def job_in(out: Path, about: dict[str, Any]) -> Job:
    """Gives the job that an entry of a run's manifest describes, with its recipe as it was run."""
    store = store_of(about)
    plugins, cluster = about["plugins"], about.get("cluster", {})
    return Job(str(out / RECIPE), about["corpus"], out, (), plugins, store, cluster=cluster)


def last_job(out: Path) -> tuple[Job, Graph]:
    """Gives the latest attempt's job and graph, whatever has become of the recipe's own file."""
    folder = RunFolder(out)
    about = folder.last_attempt()
    job = job_in(out, about)
    if "attempt" not in folder.manifest() or "unfinished_recipe" not in about:
        graph = job.graph(as_run=True)
    else:
        # The folder's own recipe is still that of the results which are there.
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, RECIPE)).write_text(about["unfinished_recipe"], "utf-8")
            graph = replace(job, recipe=str(file)).graph(as_run=True)
    graph.recipe.source = about.get("recipe", job.recipe)
    return replace(job, recipe=graph.recipe.source), graph
