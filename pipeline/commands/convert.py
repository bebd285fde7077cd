"""`segvox convert`: any recording to 16-bit WAV, to listen to."""

from pathlib import Path
from typing import Annotated

import typer

from ...cluster.errors import counted
from .options import Overwrite

app = typer.Typer()


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="The recording's path or URL.")],
    target: Annotated[Path, typer.Argument(metavar="OUT.wav", help="The WAV file to write.")],
    channel: Annotated[
        str | None, typer.Option(help="Keep only this channel: A, B or a number from 1.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a recording as 16-bit WAV, at its own rate."""
    from ...cluster.retrying import patiently
    from ...stages.audio import probe
    from ...stages.audio.converting import convert_to_wav
    from ...stages.audio.recording import channel_number
    from ...stages.formats.output import output_file

    if target.suffix.lower() != ".wav":
        raise typer.BadParameter(f"{target} must end in .wav", param_hint="OUT.wav")
    number = None if channel is None else channel_number(channel)
    with output_file(target, "convert", overwrite=overwrite, inputs=[source]) as path:
        clipped = patiently(convert_to_wav, source, path, number)
    info = probe(str(target))
    channels = counted(info.channels, "channel")
    typer.echo(f"Wrote {target}: {info.seconds:.2f} s, {info.rate} Hz, {channels}.")
    if clipped:
        typer.echo(f"Samples beyond full scale were clipped: {clipped}.", err=True)
