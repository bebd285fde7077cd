"""`segvox convert`: any recording to 16-bit WAV, to listen to."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A recording: a path or a URL.")],
    target: Annotated[Path, typer.Argument(metavar="OUT.wav", help="The WAV file to write.")],
    channel: Annotated[
        str | None, typer.Option(help="A, B or a number from 1. Without it, all channels.")
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Replace OUT.wav even if segvox did not write it, or it was edited."
        ),
    ] = False,
) -> None:
    """Write a recording as 16-bit WAV, at its own rate."""
    from ...cluster.retrying import patiently
    from ...stages.audio import probe
    from ...stages.audio.converting import convert_to_wav
    from ...stages.formats.output import output_file

    if target.suffix.lower() != ".wav":
        raise typer.BadParameter(f"{target} must end in .wav", param_hint="OUT.wav")
    number = None if channel is None else _from_zero(channel)
    with output_file(target, "convert", overwrite=overwrite, inputs=[source]) as path:
        clipped = patiently(convert_to_wav, source, path, number)
    info = probe(str(target))
    channels = "1 channel" if info.channels == 1 else f"{info.channels} channels"
    typer.echo(f"Wrote {target}: {info.seconds:.2f} s, {info.rate} Hz, {channels}.")
    if clipped:
        typer.echo(f"Samples beyond full scale were clipped: {clipped}.", err=True)


def _from_zero(channel: str) -> int:
    from ...stages.corpus.utterances import CHANNELS

    if (number := CHANNELS.get(channel.lower(), -1)) < 0:
        message = f"{channel!r} is not A, B or a number from 1"
        raise typer.BadParameter(message, param_hint="--channel")
    return number
