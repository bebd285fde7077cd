"""`segvox status` and `segvox clean`."""

from typing import Annotated

import typer

app = typer.Typer()

RunOrStore = Annotated[
    str, typer.Argument(metavar="DIR", help="A run's folder, or a store's folder or URL.")
]


@app.command()
def status(location: RunOrStore) -> None:
    """Show a run's stages, progress and failures, and the space that its store uses."""
    from ..running.housekeeping import status_of

    print(status_of(location))


@app.command()
def clean(
    location: RunOrStore,
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="Also remove this run's work. Name it as `status` does."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be removed, and remove nothing.")
    ] = False,
) -> None:
    """Remove from a store the work that no run refers to. Nothing else is touched."""
    from ..running.housekeeping import clean_store

    print(clean_store(location, forget or (), dry_run=dry_run))
