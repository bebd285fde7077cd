"""Assessing score files from any toolkit."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path, PurePath

import pandas as pd

from ..cluster.errors import InputError
from ..stages.corpus import Corpus, read_corpus, read_trials
from ..stages.corpus.score_lists import read_scores
from ..stages.formats.output import Output
from ..stages.layouts.nist_trials import read_trial_key
from .report.page import REPORT_FILES, write_report
from .report.score_sections import score_sections
from .report.worst_cases import worst_section
from .results.assessment import Assessment, assess, write_assessment
from .results.costs import parse_costs
from .results.folder import MANIFEST, SCORES, RunFolder
from .results.subsets import check_columns

Location = str | PathLike[str]

ORDER = (
    "Give the score files first, and last the trials, with a label (target or nontarget) in "
    "each row. A corpus or a run may come last in their place."
)


def evaluate(
    score_files: Location | Sequence[Location],
    trials: Location | None = None,
    *,
    costs: str = "sre08",
    by: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
) -> Assessment:
    """Measures the error rates of score files, as `segvox evaluate` does. It writes nothing.

    Args:
        score_files: A file for each system: a table with the columns model, test and score, or
            another toolkit's list. A run's folder stands for the scores of its result.
        trials: A list of labelled trials, or a corpus folder, whose columns can then split the
            results. Without it, they are those of the first run, or else of the first score file.
        costs: The name of a preset, or "MISS,FALSE_ALARM,PRIOR".
        by: The columns that split the results, such as `["condition7=Y+sex"]`. By default, they are
            sex and your own columns, where these have 2 to 12 values.
        names: A name for each system. By default, they are named after their files or folders.

    Returns:
        An `Assessment`. Its `scores` have the shape (trials,), with NaN for a missing score.

    Example:
        >>> found = evaluate(["my-run/scores.tsv"], "corpus", by=["sex"])
        >>> found.overall["scores"].eer_percent < 50
        True
        >>> [row.subset for row in found.splits]
        ['sex=f', 'sex=m']
    """
    files = [score_files] if isinstance(score_files, str | PathLike) else score_files
    key = None if trials is None else fspath(trials)
    return evaluate_with_corpus([fspath(each) for each in files], key, costs, by, names)[0]


def evaluate_with_corpus(
    sources: Sequence[str],
    trials: str | None,
    costs: str,
    by: Sequence[str] | None,
    names: Sequence[str] | None,
) -> tuple[Assessment, Corpus | None]:
    """Does what `evaluate` does, and also gives the corpus if the trials came from one."""
    chosen = parse_costs(costs)
    names = _checked_names(names, sources) if names else system_names(sources)
    score_files = [_score_file(source) for source in sources]
    corpus = read_corpus(trials, needs_audio=False) if trials and Path(trials).is_dir() else None
    if trials is None and (run := next(filter(_is_run, sources), None)):
        corpus = _corpus_of(run)
    if corpus:
        rows = corpus.trials
    elif trials:
        key = read_trial_key(trials)
        rows = read_trials(trials).rows if key is None else key
    else:
        rows = _own_trials(score_files[0])
    if "target" not in rows:
        source = corpus.folder if corpus else trials or sources[0]
        raise InputError(f"{source} has no labels to judge scores by. {ORDER}")
    check_columns(rows, corpus, by or ())
    scores = {name: read_scores(file, rows) for name, file in zip(names, score_files, strict=True)}
    if by is None and not corpus and trials in (None, *score_files):
        rows = rows[["model", "test", "target"]]  # its scores are no condition to split by
    return assess(scores, rows, corpus, costs=chosen, by=by), corpus


def systems_and_trials(arguments: Sequence[str]) -> tuple[Sequence[str], str | None]:
    """Parts the command's arguments. The last is the trials, unless it is alone or is a run."""
    *others, last = arguments
    is_corpus_too = any(Path(last).glob("utterances.*"))
    return (others, last) if others and (is_corpus_too or not _is_run(last)) else (arguments, None)


def _is_run(source: str) -> bool:
    return Path(source, MANIFEST).exists()


def _score_file(source: str) -> str:
    if not Path(source).is_dir():
        return source
    RunFolder(Path(source)).finished()
    if not (file := Path(source, SCORES)).is_file():
        raise InputError(f"the run in {source} has no {SCORES}. Run it again, to its end.")
    return str(file)


def _corpus_of(run: str) -> Corpus:
    try:
        return read_corpus(RunFolder(Path(run)).manifest()["corpus"], needs_audio=False)
    except InputError as error:
        raise InputError(
            f"{error}\nThat is the corpus of the run in {run}. If it has moved, give it or its "
            "trials last."
        ) from None


def _checked_names(names: Sequence[str], sources: Sequence[str]) -> list[str]:
    names = [name.strip() for name in names]
    if len(names) != len(sources):
        raise InputError(
            f"each system needs one name, in order. The systems are {', '.join(map(str, sources))}"
            f", and the names are {', '.join(names)}."
        )
    if not all(names) or len(set(names)) < len(names):
        raise InputError(f"the names {names} do not tell the systems apart. Give each its own.")
    return names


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
    assessment: Assessment,
    output: Output,
    trials: str,
    *,
    calibrated: bool,
    corpus: Corpus | None = None,
) -> None:
    """Writes the tables and the report."""
    sections = score_sections(assessment, calibrated=assessment.scores if calibrated else ())
    sections.append(worst_section(assessment, corpus))
    with output.replacing() as staging:
        write_assessment(assessment, staging)
        write_report(staging, f"Scores on {trials}", sections)


def system_names(files: Sequence[str]) -> list[str]:
    """The shortest ends of the paths that tell the files apart."""
    paths = [Path(file).resolve() if Path(file).is_dir() else PurePath(file) for file in files]
    if len(set(paths)) < len(paths):
        raise InputError("a score file is given twice; name each one once")
    bare = [p.with_suffix("") if p.suffix in (".tsv", ".csv", ".txt") else p for p in paths]
    parts = [path.parts for path in (bare if len(set(bare)) == len(bare) else paths)]
    depth = 1
    while len({each[-depth:] for each in parts}) < len(parts):
        depth += 1
    return [PurePath(*each[-depth:]).as_posix() for each in parts]
