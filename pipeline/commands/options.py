"""The options that several commands share."""

from typing import Annotated

import typer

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
