"""`segvox find`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from .options import (
    STATUSES,
    ClusterFile,
    Dashboard,
    Overwrite,
    Plugins,
    Scheduler,
    SchedulerFile,
    SkipBadFiles,
    SystemFolder,
    TlsCaFile,
    TlsCert,
    TlsKey,
    Wait,
    Workers,
    written_or_printed,
)

if TYPE_CHECKING:
    from ..system.searching import Search

app = typer.Typer()

Format = Literal["table", "rttm", "json"]
COLUMNS = ("source", "channel", "start", "end", "log_likelihood_ratio")


@app.command()
def find(
    ctx: typer.Context,
    folder: SystemFolder,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An enrolled speaker.")],
    audio: Annotated[
        list[str], typer.Argument(metavar="AUDIO_OR_FOLDER...", help="The recordings to search.")
    ],
    false_alarms_an_hour: Annotated[
        float,
        typer.Option(metavar="N", help="So many strangers' voices may be listed in an hour."),
    ] = 3.0,
    file_format: Annotated[
        Format, typer.Option("--format", help="Write a table with tabs, RTTM, or JSON.")
    ] = "table",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write it here, and do not print it.")
    ] = None,
    channel: Annotated[
        str | None, typer.Option(metavar="A|B|N", help="Search this channel, and not all of them.")
    ] = None,
    store: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep the work here, and not in SYSTEM.")
    ] = None,
    skip_bad_files: SkipBadFiles = False,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    scheduler_file: SchedulerFile = None,
    cluster: ClusterFile = None,
    dashboard: Dashboard = False,
    wait: Wait = None,
    tls_ca_file: TlsCaFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """List where an enrolled person speaks in recordings or folders. Running again resumes.

    The exit status is 0 if they are found, 1 if they are not, and 2 for no decision or an error.
    """
    from ..running.cluster_options import ClusterOptions, given_options
    from ..running.stopping import stopping_at_signals
    from ..system.audio_files import audio_files
    from ..system.search_run import search
    from ..system.searching import Hits

    hits = Hits.of(folder, plugin or (), name, false_alarms_an_hour, channel)
    files, where = audio_files(audio), ClusterOptions.of(given_options(ctx.params))
    with stopping_at_signals(), written_or_printed(out, "find", overwrite, files) as path:
        found = search(hits, files, store, where, skip_bad_files=skip_bad_files, as_command=True)
        _write(path, found, file_format)
    print(found.summary(), file=sys.stderr)
    raise typer.Exit(STATUSES[found.accepted])


def _write(path: Path, found: "Search", file_format: Format) -> None:
    from ...stages.corpus.writing import write_table
    from ..system.turns import as_rttm

    if file_format == "json":
        path.write_text(json.dumps(found.as_dict()) + "\n", "utf-8")
    elif file_format == "rttm":
        accepted = [each for each in found.hits if each.accepted]
        path.write_text("".join(as_rttm(accepted, found.sources)), "utf-8")
    else:
        columns = {name: [getattr(hit, name) for hit in found.hits] for name in COLUMNS}
        decisions = ["accepted" if hit.accepted else "undecided" for hit in found.hits]
        write_table(path, {**columns, "decision": decisions}, float_format="%.2f")
