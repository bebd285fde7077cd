"""`segvox evaluate` and `segvox figures`."""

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
            help="A score file for each system, and last the labelled trials (ours, Kaldi's, "
            "VoxCeleb's, NIST's) or a corpus. Scores are a table with the columns model, test and "
            "score, or a toolkit's list. One that has its own labels may be given alone.",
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
    from ..report.figure import save_figures

    for file in save_figures(folder, names or (), kind, overwrite=overwrite):
        print(file)
