"""Writing tables that are safe to open in a spreadsheet and read back the same."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..formats.output import created
from .cells import FORMULA

CHUNK_ROWS = 1 << 14
NEEDS_QUOTES = re.compile(r'^"|[\t\n\r]')


def write_table(
    path: str | Path, rows: pd.DataFrame | Mapping[str, Any], *, float_format: str = "%.9g"
) -> None:
    """Writes tab-separated columns, without the index. Readers see the old file or the new one."""
    frame = pd.DataFrame(rows, copy=False)
    formats, columns = zip(*(_column(frame[name], float_format) for name in frame), strict=True)
    line = "\t".join(formats) + "\n"
    with created(Path(path)) as file:
        file.write(_encoded("\t".join(map(_cell, frame)) + "\n"))
        for start in range(0, len(frame), CHUNK_ROWS):
            part = slice(start, start + CHUNK_ROWS)
            cells = np.stack([column(part) for column in columns], axis=1, dtype=object)
            file.write(_encoded(line * len(cells) % tuple(cells.ravel().tolist())))


def write_score_tables(files: Iterable[tuple[Path, np.ndarray]], trials: pd.DataFrame) -> None:
    """Writes the trials' models and tests with each file's scores, as `write_table` would."""
    from ...kernels.score_lines import Texts, score_lines

    models, tests = trials["model"].cat, trials["test"].cat
    ids = [*models.categories.tolist(), *tests.categories.tolist()]
    names = Texts.of([_encoded(_cell(each)) for each in ids])
    rows, columns = models.codes.to_numpy(), tests.codes.to_numpy()
    for path, scores in files:
        with created(path) as file:
            file.write(b"model\ttest\tscore\n")
            for start in range(0, len(trials), CHUNK_ROWS):
                part = slice(start, start + CHUNK_ROWS)
                sides = np.stack([rows[part], columns[part].astype(int) + len(models.categories)])
                file.write(score_lines(names, sides, scores[part]))


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a file's name need not be valid Unicode


def _column(column: pd.Series, float_format: str) -> tuple[str, Callable[[slice], np.ndarray]]:
    """Returns a format, and a function that gives the values for it in a range of rows."""
    if column.dtype.kind == "f":
        values = column.to_numpy(float)
        if not np.isnan(values).any():
            return float_format, lambda part: values[part]
        return "%s", lambda part: np.array(
            [float_format % value if value == value else "" for value in values[part].tolist()],
            object,
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, distinct = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, distinct = pd.factorize(column)
    texts = np.array([*map(_cell, distinct.tolist()), ""], object)  # code -1 is a missing value
    return "%s", lambda part: texts[codes[part]]


def _cell(value: object) -> str:
    text = str(value).strip()
    if FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
