"""What a run makes of its scores: the error rates and the report."""

import shlex
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from ...cluster.errors import DamagedError
from ...cluster.urls import redact
from ...stages.corpus import Corpus, write_table
from ...stages.products import Scorer
from ..graph.nodes import Graph
from ..graph.runner import Runner
from ..report.page import Section, Verbatim, write_report
from ..report.run_sections import result_in_words, run_sections, variants_of
from ..results.assessment import Assessment, assess, write_assessment
from ..results.costs import parse_costs
from ..results.outputs import TIMINGS
from ..results.subsets import check_columns
from ..results.timings import timings_of
from .amounts import as_duration
from .job import Job


def check(graph: Graph, corpus: Corpus) -> None:
    """Refuses a recipe's wrong `costs` or `split_by` before any work."""
    recipe = graph.recipe
    with recipe.blaming(("costs",)):
        parse_costs(recipe.options["costs"])
    with recipe.blaming(("split_by",)):
        check_columns(corpus.trials, corpus, recipe.options.get("split_by") or ())


def write(runner: Runner, corpus: Corpus, folder: Path, job: Job) -> Assessment:
    """Writes the results, the times and the report into `folder`, on their way to the job's."""
    options = runner.graph.recipe.options
    scores = runner.scores.among(runner.graph.nodes)
    costs, by = parse_costs(options["costs"]), options.get("split_by")
    assessment = assess(scores, corpus.trials, corpus, costs=costs, by=by)
    assessment = replace(assessment, result=runner.result)
    swept = {name: variant.settings for name, variant in variants_of(runner).items()}
    write_assessment(assessment, folder, swept)
    timings = timings_of(runner, corpus, job.out / TIMINGS)
    write_table(folder / TIMINGS, timings, float_format="%.3f")
    sections = _sections(runner, corpus, assessment, timings)
    sections.insert(0, _overview(runner, assessment, job))
    title = f"{Path(runner.graph.recipe.source).name} on {corpus.folder}"
    write_report(folder, title, sections, options.get("description") or "")
    return assessment


def _overview(runner: Runner, assessment: Assessment, job: Job) -> Section:
    began = min(each.began for each in runner.progress.values() if each.began is not None)
    ended, taken = datetime.now().astimezone(), as_duration(time.monotonic() - began)
    when = f"The run ended on {ended:%Y-%m-%d at %H:%M %Z}, after {taken}."
    command = Verbatim("The command, without the options that choose the workers.", _command(job))
    return Section("Result", [result_in_words(runner, assessment), when, command])


def _command(job: Job) -> str:
    """The job as a command, also where it was started from Python."""
    options = {
        "--corpus": [job.corpus],
        "--out": [job.out],
        "--set": job.assignments,
        "--by": job.by,
        "--plugin": job.plugins,
        "--store": [job.store] if job.store else [],
    }
    words = [
        str(word) for name, each in options.items() for value in each for word in (name, value)
    ]
    flags = ["--skip-bad-files"] if job.skip_bad_files else []
    return shlex.join(map(redact, ["segvox", "run", job.recipe, *words, *flags]))


def _sections(
    runner: Runner, corpus: Corpus, assessment: Assessment, timings: pd.DataFrame
) -> list[Section]:
    """Makes the report's sections, which may be the first to read a damaged result."""
    while True:
        try:
            return run_sections(runner, corpus, assessment, calibrated_systems(runner), timings)
        except DamagedError as error:
            runner.withdraw([error])
            runner.run()


def calibrated_systems(runner: Runner) -> list[str]:
    made = ((name, runner.products[name]) for name in runner.scores)
    return [name for name, each in made if isinstance(each, Scorer) and each.calibrated]
