"""Assessing score files from any toolkit."""

from collections.abc import Sequence
from pathlib import Path, PurePath

import pandas as pd

from ..cluster.errors import InputError
from ..stages.corpus import read_corpus, read_trials
from ..stages.corpus.score_lists import read_scores
from ..stages.formats.output import Output
from ..stages.layouts.nist_trials import read_trial_key
from .report.page import REPORT_FILES, write_report
from .report.score_sections import score_sections, worst_section
from .results.assessment import Assessment, assess, write_assessment
from .results.costs import parse_costs
from .results.folder import MANIFEST
from .results.subsets import check_columns

ORDER = (
    "Give the score files first, and last the trials, with a label (target or nontarget) in "
    "each row."
)


def evaluate(
    score_files: Sequence[str],
    trials: str | None = None,
    *,
    costs: str = "sre08",
    by: Sequence[str] | None = None,
) -> Assessment:
    """Measures the error rates of score files, as `segvox evaluate` does. It writes nothing.

    Args:
        score_files: A file for each system: a table with the columns model, test and score, or
            another toolkit's list. A system is named after its file.
        trials: A list of labelled trials, or a corpus folder, whose columns can then split the
            results. Without it, the labels are those in the first score file.
        costs: The name of a preset, or "MISS,FALSE_ALARM,PRIOR".
        by: The columns that split the results, such as `["condition7=Y+sex"]`. By default, they are
            sex and your own columns, where these have 2 to 12 values.

    Returns:
        An `Assessment`. Its `scores` have the shape (trials,), with NaN for a missing score.

    Example:
        >>> found = evaluate(["my-run/scores.tsv"], "corpus", by=["sex"])
        >>> found.overall["scores"].eer_percent < 50
        True
        >>> [row.subset for row in found.splits]
        ['sex=f', 'sex=m']
    """
    chosen, names = parse_costs(costs), system_names(score_files)
    corpus = read_corpus(trials) if trials and Path(trials).is_dir() else None
    if corpus:
        rows = corpus.trials
    elif trials:
        key = read_trial_key(trials)
        rows = read_trials(trials).rows if key is None else key
    else:
        rows = _own_trials(score_files[0])
    if "target" not in rows:
        raise InputError(f"{trials or score_files[0]} has no labels to judge scores by. {ORDER}")
    check_columns(rows, corpus, by or ())
    scores = {name: read_scores(file, rows) for name, file in zip(names, score_files, strict=True)}
    if by is None and trials in (None, *score_files):
        rows = rows[["model", "test", "target"]]  # its scores are no condition to split by
    return assess(scores, rows, corpus, costs=chosen, by=by)


def _own_trials(score_file: str) -> pd.DataFrame:
    try:
        return read_trials(score_file).rows
    except InputError as error:
        raise InputError(f"{error}\nA score file given alone needs its labels. {ORDER}") from None


def output_in(out: Path, inputs: Sequence[str], *, overwrite: bool = False) -> Output:
    """Claims the command's files in `out`, and refuses at once if any would be lost."""
    if (out / MANIFEST).exists():
        raise InputError(f"{out} holds a run, whose report would be lost. Give another --out.")
    return Output(out, "evaluate", REPORT_FILES, ["figures/*.svg"], overwrite, inputs)


def write_evaluation(
    assessment: Assessment, output: Output, trials: str, *, calibrated: bool
) -> None:
    """Writes the tables and the report."""
    sections = score_sections(assessment, calibrated=assessment.scores if calibrated else ())
    with output.replacing() as staging:
        write_assessment(assessment, staging)
        write_report(staging, f"Scores on {trials}", [*sections, worst_section(assessment)])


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
