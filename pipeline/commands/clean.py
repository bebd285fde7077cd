"""`segvox clean`."""

from typing import Annotated

import typer

from .status import Location

app = typer.Typer()


@app.command()
def clean(
    location: Location,
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="A run whose work may go, as `segvox status` names it."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Says what would be removed, and removes nothing.")
    ] = False,
) -> None:
    """Remove from a store the work that no run refers to. Nothing else is touched."""
    from ..running.housekeeping import clean_store

    print(clean_store(location, forget or (), dry_run=dry_run))
