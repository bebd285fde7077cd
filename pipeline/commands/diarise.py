"""`segvox diarise`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from .options import Overwrite, Plugins, SystemFolder, voice_count, written_or_printed

if TYPE_CHECKING:
    from ..system.diarising import Diarisation

app = typer.Typer()

VOICES_HELP = "How many people speak. `many` estimates it."


@app.command()
def diarise(
    folder: SystemFolder,
    audio: Annotated[
        list[str], typer.Argument(metavar="AUDIO...", help="Each recording is taken by itself.")
    ],
    voices: Annotated[
        Any, typer.Option(metavar="N|many", parser=voice_count, help=VOICES_HELP)
    ] = "many",
    file_format: Annotated[
        Literal["rttm", "textgrid"],
        typer.Option("--format", help="Write one RTTM file, or a TextGrid for each recording."),
    ] = "rttm",
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The RTTM file, or the folder for TextGrids."),
    ] = None,
    channel: Annotated[
        str | None, typer.Option(metavar="A|B|N", help="The channel, if there are several.")
    ] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Write who speaks when, with the names of enrolled speakers where they match."""
    if file_format == "textgrid" and out is None:
        raise typer.BadParameter("TextGrids need a folder: give --out")
    from ..system import System
    from ..system.audio_files import audio_files
    from ..system.roster import shown
    from ..system.turns import as_rttm, recording_ids

    system, files = System(folder, plugin or ()), audio_files(audio)

    def diarised(file: str) -> "Diarisation":
        found = system.diarise(file, voices=voices, channel=channel)
        print(shown(f"{found.source}: {', '.join(found.speakers) or 'no speech'}"), file=sys.stderr)
        return found

    if out is None or file_format == "rttm":
        with written_or_printed(out, "diarise", overwrite, files) as path:
            every = [*map(diarised, files)]
            turns, sources = [t for each in every for t in each.turns], [e.source for e in every]
            path.write_text("".join(as_rttm(turns, sources)), "utf-8")
        return
    from ..workbench.writers import Target, speaker_tiers, write_textgrids

    ids, target = recording_ids(files), Target(out, "diarise", overwrite, files)
    every = ((ids[file], diarised(file)) for file in files)
    tiers = ((name, speaker_tiers(e.turns, e.start, e.end)) for name, e in every)
    write_textgrids(target, ids.values(), tiers)
