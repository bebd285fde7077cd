"""Splitting trials by a column of the trials or of the corpus."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ...stages.corpus import Corpus
from ...stages.corpus.cells import parse_numbers
from ...stages.corpus.speakers import column_of
from ...stages.corpus.utterances import OPTIONAL, REQUIRED

FEW_VALUES = 12
SIDES = ("test", "model", "same")


def subsets(
    trials: pd.DataFrame, corpus: Corpus | None, by: Sequence[str] | None
) -> Iterator[tuple[str, np.ndarray]]:
    """A name such as "sex=f" and the positions of its trials, for each value of each column.

    A column of the corpus is the test's, unless written `model.COLUMN`, or `same.COLUMN` for
    whether the two agree. Numbers with many values are cut at their quartiles. Without `by`,
    the columns are sex and the user's own, where they have between 2 and 12 values.
    """
    check_columns(trials, corpus, by or ())
    for column in _own_columns(trials, corpus) if by is None else dict.fromkeys(by):
        codes, values = _condition(trials, corpus, column.casefold())
        if by is None and not 2 <= len(values) <= FEW_VALUES:
            continue
        if len(values) > FEW_VALUES:
            codes, values = _quartiles(codes, values)
        ends = np.bincount(codes, minlength=len(values)).cumsum()
        groups = np.split(codes.argsort(kind="stable"), ends[:-1])
        for value, positions in zip(values, groups, strict=True):
            if len(positions):
                yield f"{column}={value}", positions


def check_columns(trials: pd.DataFrame, corpus: Corpus | None, by: Sequence[str]) -> None:
    """Raises InputError for a column that cannot be split by."""
    of_trials = [name for name in trials.columns if name != "target"]
    of_corpus = [] if corpus is None else list(corpus.utterances.columns)
    known = {*of_trials, *of_corpus, *(f"{side}.{name}" for side in SIDES for name in of_corpus)}
    for column in by:
        if column.casefold() not in known:
            others = f"the corpus has {', '.join(of_corpus)}" if corpus else "no corpus is given"
            raise InputError(
                f"cannot split results by {column!r}: the trials have the columns "
                f"{', '.join(of_trials)}, and {others}. Name one of those, or add the column."
            )


def _own_columns(trials: pd.DataFrame, corpus: Corpus | None) -> list[str]:
    columns = [name for name in trials.columns if name not in ("model", "test", "target")]
    if corpus is not None:
        columns += [
            "sex",
            *(name for name in corpus.utterances.columns if name not in REQUIRED + OPTIONAL),
        ]
    return list(dict.fromkeys(columns))


def _condition(
    trials: pd.DataFrame, corpus: Corpus | None, column: str
) -> tuple[np.ndarray, list[str]]:
    """For each trial an index into the sorted distinct values, and those values."""
    side, _, name = column.partition(".")
    if corpus is None or column in trials:
        side, texts = column, trials[column].cat.categories.tolist()
    elif column in corpus.utterances:
        side, texts = "test", _texts(corpus, "test", column)
    elif side == "same":
        (models, of_models), (tests, of_tests) = (
            _condition(trials, corpus, f"{side}.{name}") for side in ("model", "test")
        )
        number = {text: index for index, text in enumerate(of_tests)}
        same = np.array([number.get(text, -1) for text in of_models])[models] == tests
        unknown = (np.array(of_models) == "")[models] | (np.array(of_tests) == "")[tests]
        return np.where(unknown, 0, 1 + same).astype(np.int8), ["", "no", "yes"]
    else:
        texts = _texts(corpus, side, name)
    codes, values = pd.factorize(np.array(texts, object), sort=True)
    small = codes.astype(np.int16 if len(values) < 1 << 15 else np.int32)  # sorts by radix
    return small[trials[side].cat.codes.to_numpy()], values.tolist()


def _texts(corpus: Corpus, side: str, column: str) -> list[str]:
    texts = column_of(corpus, side, column)
    if column == "channel":  # which is kept from 0, and written from 1
        return [str(int(text) + 1) if text.isdigit() else "" for text in texts]
    return texts


def _quartiles(codes: np.ndarray, values: list[str]) -> tuple[np.ndarray, list[str]]:
    numbers = parse_numbers(pd.Series(values, dtype=object))
    known = np.isfinite(numbers)
    if any(text for text, number in zip(values, known, strict=True) if not number):
        return codes, values
    edges = np.quantile(numbers[codes][known[codes]], np.linspace(0, 1, 5), method="lower")
    ranges = np.searchsorted(edges[1:-1], numbers)
    held = [numbers[known & (ranges == index)] for index in range(4)]
    names = [f"{part.min():g} to {part.max():g}" if len(part) else "" for part in held]
    return np.where(known, ranges, 4).astype(np.int8)[codes], [*names, ""]
