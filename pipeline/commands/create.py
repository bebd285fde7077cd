"""`segvox create`: a system that is ready for use, with no corpus."""

import shlex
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
    from ..system.answers import limits_in_words

    form = creating.create(folder, model)
    typer.echo(f"Created {folder}. Its encoder runs in {form['precision']} on the processor.")
    if "remark" in form:
        typer.echo(f"Note: {form['remark']}.")
    if calibration := System(folder).calibration:
        typer.echo(
            "Its calibration is from open read speech, through many channels. `segvox calibrate` "
            f"suits it to your own recordings.\n{limits_in_words(calibration)}"
        )
    name = shlex.quote(str(folder))
    typer.echo(f"Next: segvox enrol {name} NAME AUDIO...\n      segvox verify {name} NAME AUDIO")
