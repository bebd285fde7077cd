"""Assessing score files from any toolkit."""

from collections.abc import Sequence
from pathlib import Path, PurePath

from ..cluster.errors import InputError
from ..stages.corpus import read_corpus, read_trials
from ..stages.corpus.score_lists import read_scores
from .report.page import write_report
from .report.score_sections import score_sections, worst_section
from .results.assessment import Assessment, assess, write_assessment
from .results.costs import parse_costs
from .results.folder import MANIFEST
from .results.subsets import check_columns


def evaluate(
    score_files: Sequence[str],
    trials: str,
    *,
    costs: str = "sre08",
    by: Sequence[str] | None = None,
) -> Assessment:
    """`trials` is a trial list, or a corpus folder, whose columns can then split the results."""
    chosen, names = parse_costs(costs), system_names(score_files)
    corpus = read_corpus(trials) if Path(trials).is_dir() else None
    rows = corpus.trials if corpus else read_trials(trials).rows
    if "target" not in rows:
        raise InputError(
            f"{trials} has no labels to judge scores by. Give the score files first, and last "
            "the trials, with a label (target or nontarget) in each row."
        )
    check_columns(rows, corpus, by or ())
    scores = {name: read_scores(file, rows) for name, file in zip(names, score_files, strict=True)}
    return assess(scores, rows, corpus, costs=chosen, by=by)


def write_evaluation(assessment: Assessment, out: Path, trials: str, *, calibrated: bool) -> Path:
    """Writes the tables and the report, and returns the report's path."""
    if (out / MANIFEST).exists():
        raise InputError(f"{out} holds a run, whose report would be lost. Give another --out.")
    write_assessment(assessment, out)
    sections = score_sections(assessment, calibrated=assessment.scores if calibrated else ())
    return write_report(out, f"Scores on {trials}", [*sections, worst_section(assessment)])


def system_names(files: Sequence[str]) -> list[str]:
    """The shortest ends of the paths that tell the files apart."""
    paths = [PurePath(file) for file in files]
    if len(set(paths)) < len(paths):
        raise InputError("a score file is given twice; name each one once")
    bare = [p.with_suffix("") if p.suffix in (".tsv", ".csv", ".txt") else p for p in paths]
    parts = [path.parts for path in (bare if len(set(bare)) == len(bare) else paths)]
    depth = 1
    while len({each[-depth:] for each in parts}) < len(parts):
        depth += 1
    return [PurePath(*each[-depth:]).as_posix() for each in parts]
