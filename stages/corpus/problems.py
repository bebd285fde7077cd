"""Gathering all that is wrong with some tables, to say it in one message."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from ...cluster.errors import InputError, counted
from .tables import Table

EXAMPLES = 3


class Problems:
    def __init__(self) -> None:
        self._found: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._found)

    def note(self, problem: str) -> None:
        self._found.append(problem)

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Notes an InputError and goes on after the block."""
        try:
            yield
        except InputError as error:
            self.note(str(error))

    def add(
        self,
        table: Table,
        bad: np.ndarray | pd.Series,
        fault: str,
        show: Sequence[str],
        cure: str,
        remark: Callable[[int], str] = lambda position: "",
    ) -> None:
        """Notes the rows where `bad` holds as "rows with `fault`", with the first as examples.

        An example gives its line, the columns in `show`, and the `remark` on its position.
        """
        if not (count := int(np.count_nonzero(bad))):
            return
        lines = [f"{table.source}: {counted(count, 'row')} with {fault}"]
        for position in _distinct_examples(table.rows[list(show)], np.flatnonzero(bad)):
            cells = ", ".join(f"{name} {table.rows[name].iloc[position]!r}" for name in show)
            aside = f" ({text})" if (text := remark(position)) else ""
            lines.append(f"    line {table.rows.index[position]}: {cells}{aside}")
        self.note("\n".join([*lines, f"  {cure}"]))

    def error(self) -> InputError:
        title = [f"{len(self._found)} problems to mend:"] if len(self._found) > 1 else []
        return InputError("\n\n".join(title + self._found))

    def raise_any(self) -> None:
        if self._found:
            raise self.error()


def _distinct_examples(shown: pd.DataFrame, positions: np.ndarray) -> list[int]:
    """Picks rows that differ, since one wrong id may fill many and should not hide the next."""
    positions = positions[:100_000]
    return positions[~shown.iloc[positions].duplicated().to_numpy()][:EXAMPLES].tolist()
