"""`segvox status`."""

from typing import Annotated

import typer

app = typer.Typer()

Location = Annotated[
    str, typer.Argument(metavar="DIR", help="A run's folder, or a store's folder or URL.")
]


@app.command()
def status(location: Location) -> None:
    """Show a run's stages, progress and failures, and the space that its store uses."""
    from ..running.housekeeping import status_of

    print(status_of(location))
