"""The column `voices`, which says that a recording holds more speakers than one."""

import pandas as pd

from .cells import NOT_GIVEN
from .problems import Problems
from .tables import Table


def checked_voices(table: Table, roles: pd.Series, problems: Problems) -> pd.Series:
    """Gives each row a number from 2, "many", or "" for a single voice."""
    cells = table.rows["voices"].astype(str).str.lower()
    cells = cells.str.replace(r"^0*([1-9]\d?)(\.0*)?$", r"\1", regex=True)  # spreadsheets write 2.0
    cells = cells.mask(cells.isin([*NOT_GIVEN, "1"]), "")
    is_known = cells.str.fullmatch(r"([1-9]\d?|many)?")
    cure = "Write a number up to 99, or many. If the column means something else, rename it."
    problems.add(table, ~is_known, "an unknown number of voices", ["utterance", "voices"], cure)
    problems.add(
        table,
        is_known & (cells != "") & (roles == "background"),
        "several voices in the background",
        ["utterance", "voices"],
        "Training needs one speaker in each row. Remove the row, or give that speaker's span.",
    )
    return cells
