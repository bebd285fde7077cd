"""The tables that a run leaves in its folder."""

from importlib.metadata import version
from pathlib import Path
from platform import python_version

import numpy as np
import pandas as pd
import yaml

from ...cluster.urls import redact
from ...stages.corpus import Corpus, write_table
from ...stages.corpus.writing import write_score_tables
from ..graph.nodes import Graph
from ..graph.runner import Runner

SCORES = "scores.tsv"
TIMINGS = "timings.tsv"
BAD_FILES = "bad-files.tsv"
AFFECTED_TRIALS = "affected-trials.tsv"
TABLES = (TIMINGS, BAD_FILES, AFFECTED_TRIALS)
PACKAGES = ("segvox", "numpy", "numba", "distributed", "soundfile", "soxr")


def score_files(graph: Graph) -> dict[str, str]:
    """The system whose scores each file holds."""
    systems = {f"scores/{name}.tsv": name for name, node in graph.nodes.items() if node.is_system}
    return {SCORES: graph.result, **systems}


def recipe_text(graph: Graph) -> str:
    versions = {"python": python_version(), **{name: version(name) for name in PACKAGES}}
    recipe = {**graph.filled_recipe(), "versions": versions}
    return yaml.dump(recipe, Dumper=_WithoutAliases, sort_keys=False, allow_unicode=True)


class _WithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def write_scores(runner: Runner, corpus: Corpus, out: Path) -> None:
    """Writes each system's scores. A stage that was left out gets no file."""
    systems, scores = {**score_files(runner.graph), SCORES: runner.result}, runner.scores
    files = {out / file: scores[system] for file, system in systems.items() if system in scores}
    write_score_tables(files, corpus.trials)


def write_bad_files(runner: Runner, out: Path) -> None:
    rows = [(each.name, redact(each.path), reason) for each, reason in runner.bad_files()]
    write_table(out / BAD_FILES, pd.DataFrame(rows, columns=["utterance", "path", "reason"]))


def write_affected_trials(runner: Runner, corpus: Corpus, out: Path) -> int:
    """Lists the trials that hold a bad file. Those whose sides have other speech too are scored."""
    bad, trials = {each.name for each, _ in runner.bad_files()}, runner.data.trials
    models, tests = (
        np.array([any(each.name in bad for each in group) for group in side])
        for side in (trials.models, trials.tests)
    )
    scored = np.where(np.isnan(runner.scores[runner.result]), "no", "yes")
    rows = corpus.trials[["model", "test"]].assign(scored=scored)
    affected = rows.loc[models[trials.rows] | tests[trials.columns]]
    write_table(out / AFFECTED_TRIALS, affected)
    return len(affected)
