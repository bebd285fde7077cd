"""The options that several commands share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

STATUSES = {True: 0, False: 1, None: 2}  # the exit status of each decision

Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="STAGE.SETTING=VALUE", help="Change a setting. May be repeated."),
]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Also replace files that were edited, or are not segvox's."),
]
SkipBadFiles = Annotated[
    bool, typer.Option("--skip-bad-files", help="Go on without the recordings that are unusable.")
]
SplitBy = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMNS",
        help="Split the results by a column of the trials or the corpus (also model.COLUMN and "
        "same.COLUMN). Cross columns with +, and keep one value with =, as in condition7=Y+sex. "
        "May be repeated.",
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, help="The number of local workers. By default, each core gets one."),
]


def voice_count(text: str) -> int | str:
    if not text.isdecimal() and text.lower() != "many":
        raise typer.BadParameter(f"write a number or many, not {text!r}")
    return int(text) if text.isdecimal() else "many"


SystemFolder = Annotated[
    Path, typer.Argument(metavar="SYSTEM", help="A folder that `export system` or `create` wrote.")
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A plugin that the run had."),
]


def _pem(what: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, metavar="FILE", help=f"{what}, for tls://.")


Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on an existing Dask cluster.")
]
SchedulerFile = Annotated[
    Path | None,
    typer.Option(
        dir_okay=False, metavar="FILE", help="Run on the Dask scheduler that writes this file."
    ),
]
ClusterFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Start the cluster that FILE describes.")
]
Dashboard = Annotated[
    bool, typer.Option("--dashboard", help="Serve Dask's dashboard for a local run too.")
]
Wait = Annotated[
    float | None,
    typer.Option(min=0, metavar="SECONDS", help="Give up after this long without a usable worker."),
]
TlsCaFile = Annotated[Path | None, _pem("The certificate of the authority")]
TlsCert = Annotated[Path | None, _pem("This client's certificate")]
TlsKey = Annotated[Path | None, _pem("This client's private key")]


@contextmanager
def written_or_printed(
    out: Path | None, command: str, overwrite: bool, inputs: Sequence[str]
) -> Iterator[Path]:
    """Gives a path to write to, for `out` or for printing. A file in the way is refused at once."""
    from ...stages.formats.output import output_file

    if out:
        with output_file(out, command, overwrite=overwrite, inputs=inputs) as path:
            yield path
    else:
        with TemporaryDirectory() as folder:
            yield (path := Path(folder, command))
            print(path.read_text("utf-8"), end="")
