"""Which rows of the background a stage learns from."""

from typing import NamedTuple

Cells = tuple[tuple[str, tuple[str, ...]], ...]  # columns, each with the values that it may have

# With a number, the speaker of a background row that names none. Saved cohorts hold these.
UNNAMED = "(no speaker) "


class Selection(NamedTuple):
    """The rows that have one of the given values in each column. By default, that is all."""

    cells: Cells = ()
    named_only: bool = False  # whether a row must also name its speaker


def is_named(speaker: str) -> bool:
    return not speaker.startswith(UNNAMED)
