"""`segvox evaluate` and `segvox figures`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()

Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite", help="Replace files that segvox did not write, or that were edited."
    ),
]


@app.command()
def evaluate(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="SCORES... [TRIALS]",
            help="A score file for each system, and last the labelled trials (ours, Kaldi's, "
            "VoxCeleb's, NIST's) or a corpus. Scores are a table with the columns model, test and "
            "score, or a toolkit's list. One that has its own labels may be given alone.",
        ),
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
            "same.COLUMN). Cross columns with +, and keep one value with =, as in "
            "condition7=Y+sex. May be repeated."
        ),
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
    """Error rates, intervals, comparisons and a report for any toolkit's scores."""
    from .. import outside
    from ..results import summary

    output = outside.output_in(out, files, overwrite=overwrite)
    scores, trials = (files[:-1], files[-1]) if len(files) > 1 else (files, None)
    assessment = outside.evaluate(scores, trials, costs=costs, by=by)
    outside.write_evaluation(assessment, output, files[-1], calibrated=calibrated)
    print(summary.summary(assessment, calibrated=assessment.scores))
    if trials is None and assessment.ranked[0].eer_percent == 0:
        print("Check that the file's labels are the true answers, and not the system's decisions.")
    if by:
        print(f"\n{summary.as_text(summary.splits(assessment))}")
    print(f"\nResults: {out / 'results.tsv'}\nReport:  {out / 'report.html'}")


@app.command()
def figures(
    folder: Annotated[Path, typer.Argument(help="The --out folder of a run or of evaluate.")],
    names: Annotated[list[str] | None, typer.Argument(help="Which, such as det; or all.")] = None,
    kind: Annotated[Literal["pdf", "png"], typer.Option("--format", help="Of the files.")] = "pdf",
    overwrite: Overwrite = False,
) -> None:
    """Save a report's figures for a paper, drawn by matplotlib in your matplotlibrc's style."""
    from ..report.figure import save_figures

    for file in save_figures(folder, names or (), kind, overwrite=overwrite):
        print(file)
