"""The tables that a run leaves in its folder."""

import shutil
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import numpy as np
import pandas as pd
import yaml

from ...cluster.urls import redact
from ...stages.corpus import Corpus, write_table
from ...stages.corpus.writing import write_score_tables
from ...stages.formats.output import created
from ..graph.nodes import Graph
from ..graph.runner import Runner
from .folder import SCORES, SYSTEM_SCORES

TIMINGS = "timings.tsv"
BAD_FILES = "bad-files.tsv"
AFFECTED_TRIALS = "affected-trials.tsv"
TABLES = (TIMINGS, BAD_FILES, AFFECTED_TRIALS)
PACKAGES = ("segvox", "numpy", "numba", "distributed", "soundfile", "soxr")


def score_files(graph: Graph) -> dict[str, str]:
    """The system whose scores each file holds."""
    systems = {SYSTEM_SCORES.format(n): n for n, node in graph.nodes.items() if node.is_system}
    return {SCORES: graph.result, **systems}


def recipe_text(graph: Graph) -> str:
    recipe = {**graph.filled_recipe(), "versions": _versions()}
    return yaml.dump(recipe, Dumper=_WithoutAliases, sort_keys=False, allow_unicode=True)


@cache
def _versions() -> dict[str, str]:
    return {"python": python_version(), **{name: version(name) for name in PACKAGES}}


class _WithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def write_scores(runner: Runner, corpus: Corpus, out: Path) -> None:
    """Writes each system's scores. A stage that was left out gets no file."""
    files = {name: out / file for file, name in score_files(runner.graph).items() if file != SCORES}
    scored = (name for name in files if name in runner.scores)
    write_score_tables(((files[name], runner.scores[name]) for name in scored), corpus.trials)
    if runner.result in runner.scores:
        with created(out / SCORES) as copy, files[runner.result].open("rb") as table:
            shutil.copyfileobj(table, copy)


def bad_file_rows(runner: Runner) -> list[list[str]]:
    """Gives the header, and a row for each utterance that cannot be used."""
    rows = ([each.name, redact(each.path), reason] for each, reason in runner.bad_files())
    return [["utterance", "path", "reason"], *rows]


def write_bad_files(runner: Runner, out: Path) -> None:
    header, *rows = bad_file_rows(runner)
    write_table(out / BAD_FILES, pd.DataFrame(rows, columns=header))


def write_affected_trials(runner: Runner, corpus: Corpus, out: Path) -> int:
    """Lists the trials that hold a bad file. Those whose sides have other speech too are scored."""
    bad, trials = {each.name for each, _ in runner.bad_files()}, runner.data.trials
    models, tests = (
        np.array([any(each.name in bad for each in group) for group in side])
        for side in (trials.models, trials.tests)
    )
    is_affected = models[trials.rows] | tests[trials.columns]
    is_unscored = np.isnan(runner.scores[runner.result][is_affected])
    scored = pd.Categorical.from_codes(is_unscored.astype(np.int8), pd.Index(["yes", "no"]))
    affected = corpus.trials.loc[is_affected, ["model", "test"]].assign(scored=scored)
    write_table(out / AFFECTED_TRIALS, affected)
    return len(affected)
