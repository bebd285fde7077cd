"""`segvox evaluate`, `segvox table` and `segvox figures`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from .options import Overwrite, SplitBy

app = typer.Typer()


@app.command()
def evaluate(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="SCORES... [TRIALS]",
            help="A score file or a run's folder for each system, and last the labelled trials "
            "(ours, Kaldi's, VoxCeleb's, NIST's) or a corpus. Scores are a table with the columns "
            "model, test and score, or a toolkit's list. Runs need no trials, and nor does a lone "
            "file that has its own labels.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("evaluation"),
    costs: Annotated[
        str,
        typer.Option(
            help="The detection costs: sre08, sre10, sre12, sre16, sre18-video, sre21, voxceleb, "
            "voxsrc or codebook; or MISS,FALSE_ALARM,PRIOR, such as 10,1,0.01."
        ),
    ] = "sre08",
    by: SplitBy = None,
    name: Annotated[
        list[str] | None,
        typer.Option(help="What to call a system. Give it once for each, in their order."),
    ] = None,
    calibrated: Annotated[
        bool,
        typer.Option(
            "--calibrated",
            help="The scores are natural-log likelihood ratios: add Tippett and Bayes-error plots.",
        ),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Give error rates, intervals, comparisons and a report for any toolkit's scores."""
    from .. import outside
    from ..results import summary

    output = outside.output_in(out, files, overwrite=overwrite)
    scores, trials = outside.systems_and_trials(files)
    assessment, corpus = outside.evaluate_with_corpus(scores, trials, costs, by, name)
    subject = trials or (corpus.folder if corpus else files[0])
    outside.write_evaluation(assessment, output, subject, calibrated=calibrated, corpus=corpus)
    ratios = assessment.scores if calibrated else ()
    print(summary.summary(assessment, calibrated=ratios, all_costs=True))
    if not (trials or corpus) and assessment.ranked[0].eer_percent == 0:
        print("Check that the file's labels are the true answers, and not the system's decisions.")
    if by:
        print(f"\n{summary.as_text(summary.splits(assessment))}")
    print(f"\nResults: {out / 'results.tsv'}\nReport:  {out / 'report.html'}")


@app.command()
def table(
    folder: Annotated[Path, typer.Argument(help="The --out folder of a run or of evaluate.")],
    kind: Annotated[
        Literal["markdown", "latex"], typer.Option("--format", help="The table's language.")
    ] = "markdown",
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Add a number of results.tsv, such as cllr. May be repeated."
        ),
    ] = None,
    subsets: Annotated[
        bool, typer.Option("--subsets", help="Add the rows for subsets of the trials.")
    ] = False,
) -> None:
    """Print the error rates as a table for a paper, in Markdown or LaTeX."""
    from ..results.papers import results_table

    print(results_table(folder, kind, subsets=subsets, columns=column or ()))


@app.command()
def figures(
    folder: Annotated[Path, typer.Argument(help="The --out folder of a run or of evaluate.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(help="The figures to save, such as det. By default, all are saved."),
    ] = None,
    kind: Annotated[
        Literal["pdf", "png"], typer.Option("--format", help="The file format.")
    ] = "pdf",
    overwrite: Overwrite = False,
) -> None:
    """Save a report's figures for a paper, drawn by matplotlib in your matplotlibrc's style."""
    from ..report.figure_files import save_figures

    for file in save_figures(folder, names or (), kind, overwrite=overwrite):
        print(file)
