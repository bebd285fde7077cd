"""What a run makes of its scores: the error rates, the report and the closing table."""

from ..stages.corpus import Corpus
from ..stages.products import Scorer
from .assessment import Assessment, assess, parse_costs, write_assessment
from .folder import RunFolder
from .graph import Graph
from .runner import Runner
from .subsets import check_columns
from .summary import summary

FILES = ("results.tsv", "comparisons.tsv")


def check(graph: Graph, corpus: Corpus) -> None:
    """Refuses a recipe's wrong `costs` or `split_by` before any work."""
    parse_costs(graph.recipe.options.setdefault("costs", "sre08"))
    check_columns(corpus.trials, corpus, graph.recipe.options.get("split_by") or ())


def write(runner: Runner, corpus: Corpus, folder: RunFolder) -> Assessment:
    options = runner.graph.recipe.options
    scores = {name: runner.scores[name] for name in runner.graph.nodes if name in runner.scores}
    costs, by = parse_costs(options["costs"]), options.get("split_by")
    assessment = assess(scores, corpus.trials, corpus, costs=costs, by=by)
    write_assessment(assessment, folder.path)
    return assessment


def closing_table(runner: Runner, assessment: Assessment) -> str:
    made = runner.products.items()
    calibrated = [name for name, each in made if isinstance(each, Scorer) and each.calibrated]
    return summary(assessment, calibrated=calibrated)
