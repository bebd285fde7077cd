"""`segvox evaluate` and `segvox figures`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def evaluate(
    scores: Annotated[
        list[str],
        typer.Argument(
            help="A file for each system: a table with the columns model, test and score, or a "
            "list of `model test score` (Kaldi) or `score model test` (VoxCeleb)."
        ),
    ],
    trials: Annotated[
        str, typer.Argument(help="The labelled trials (ours, Kaldi's, VoxCeleb's), or a corpus.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the results and the report.")] = Path(
        "evaluation"
    ),
    costs: Annotated[
        str,
        typer.Option(
            help="sre08, sre10, sre12, sre16, sre18-video, sre21, voxceleb, voxsrc, codebook; "
            "or MISS,FALSE_ALARM,PRIOR such as 10,1,0.01."
        ),
    ] = "sre08",
    by: Annotated[
        list[str] | None,
        typer.Option(
            help="Split results by this column of the trials or the corpus (also model.COLUMN, "
            "same.COLUMN). May be repeated."
        ),
    ] = None,
    calibrated: Annotated[
        bool,
        typer.Option(
            "--calibrated",
            help="The scores are natural-log likelihood ratios: add Tippett and Bayes-error plots.",
        ),
    ] = False,
) -> None:
    """Error rates, intervals, comparisons and a report for any toolkit's scores."""
    from .. import outside
    from ..results import summary

    assessment = outside.evaluate(scores, trials, costs=costs, by=by)
    report = outside.write_evaluation(assessment, out, trials, calibrated=calibrated)
    print(summary.summary(assessment, calibrated=assessment.scores))
    if by:
        print(f"\n{summary.as_text(summary.splits(assessment))}")
    print(f"\nResults: {out / 'results.tsv'}\nReport:  {report}")


@app.command()
def figures(
    folder: Annotated[Path, typer.Argument(help="The --out folder of a run or of evaluate.")],
    names: Annotated[list[str] | None, typer.Argument(help="Which, such as det; or all.")] = None,
    kind: Annotated[Literal["pdf", "png"], typer.Option("--format", help="Of the files.")] = "pdf",
) -> None:
    """Save a report's figures for a paper, drawn by matplotlib in your matplotlibrc's style."""
    from ..report.figure import save_figures

    for file in save_figures(folder, names or (), kind):
        print(file)
