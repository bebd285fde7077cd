"""What a run makes of its scores: the error rates and the report."""

from pathlib import Path

from ...cluster.errors import DamagedError
from ...stages.corpus import Corpus
from ...stages.products import Scorer
from ..graph.nodes import Graph
from ..graph.runner import Runner
from ..report.page import Section, write_report
from ..report.run_sections import run_sections
from ..results.assessment import Assessment, assess, write_assessment
from ..results.costs import parse_costs
from ..results.subsets import check_columns


def check(graph: Graph, corpus: Corpus) -> None:
    """Refuses a recipe's wrong `costs` or `split_by` before any work."""
    recipe = graph.recipe
    with recipe.blaming(("costs",)):
        parse_costs(recipe.options["costs"])
    with recipe.blaming(("split_by",)):
        check_columns(corpus.trials, corpus, recipe.options.get("split_by") or ())


def write(runner: Runner, corpus: Corpus, folder: Path) -> Assessment:
    options = runner.graph.recipe.options
    scores = {name: runner.scores[name] for name in runner.graph.nodes if name in runner.scores}
    costs, by = parse_costs(options["costs"]), options.get("split_by")
    assessment = assess(scores, corpus.trials, corpus, costs=costs, by=by)
    write_assessment(assessment, folder)
    sections = _sections(runner, assessment)
    title = f"{Path(runner.graph.recipe.source).name} on {corpus.folder}"
    write_report(folder, title, sections, options.get("description") or "")
    return assessment


def _sections(runner: Runner, assessment: Assessment) -> list[Section]:
    """Makes the report's sections, which may be the first to read a damaged result."""
    while True:
        try:
            return run_sections(runner, assessment, calibrated_systems(runner))
        except DamagedError as error:
            runner.withdraw([error])
            runner.run()


def calibrated_systems(runner: Runner) -> list[str]:
    made = ((name, runner.products[name]) for name in runner.scores)
    return [name for name, each in made if isinstance(each, Scorer) and each.calibrated]
