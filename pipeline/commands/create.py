"""`segvox create`: a system that is ready for use, with no corpus."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def create(
    folder: Annotated[Path, typer.Argument(metavar="SYSTEM", help="The new folder to write.")],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="An ONNX export of 3D-Speaker's Chinese-English CAM++. By default, one is fetched "
            "from the Hugging Face hub (28 MB, once).",
        ),
    ] = None,
) -> None:
    """Make a calibrated system from a pretrained encoder, with segvox[neural] and no corpus."""
    from ..system import System, creating
    from ..system.answers import limits_in_words, next_steps

    form = creating.create(folder, model)
    typer.echo(f"Created {folder}. Its encoder runs in {form['precision']} on the processor.")
    if "remark" in form:
        typer.echo(f"Note: {form['remark']}.")
    if calibration := System(folder).calibration:
        typer.echo(
            "Its calibration is from open read speech, through many channels. `segvox calibrate` "
            f"suits it to your own recordings.\n{limits_in_words(calibration)}"
        )
    typer.echo(next_steps(folder))
