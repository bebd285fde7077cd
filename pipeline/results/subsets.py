"""Splitting trials by columns of the trials or of the corpus."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ...kernels.long_arrays import counts_of, grouped
from ...stages.corpus import Corpus
from ...stages.corpus.cells import parse_numbers
from ...stages.corpus.speakers import column_of
from ...stages.corpus.utterances import OPTIONAL, REQUIRED

FEW_VALUES = 12
SIDES = ("test", "model", "same")
SAME_PHONE = "same.phone"
# Hardly any impostor calls from the enrolment's telephone, so these columns part the target trials.
PHONE_MATCHES = {SAME_PHONE: "yes", "phone_num_match": "Y"}

Subset = tuple[str, np.ndarray]  # a name such as "sex=f", and the positions of its trials


class Term(NamedTuple):
    """One of the columns that are crossed."""

    column: str  # as the user wrote it
    value: str | None = None  # the only one that is kept


def subsets(
    trials: pd.DataFrame, corpus: Corpus | None, by: Sequence[str] | None
) -> Iterator[Subset]:
    """The trials of each value of each column.

    A column of the corpus is the test's, unless written `model.COLUMN`, or `same.COLUMN` for
    whether the two agree. `A+B` crosses two columns, and `A=VALUE` keeps one value. Numbers with
    many values are cut at their quartiles. Without `by`, the columns are sex and the user's own,
    where they have between 2 and 12 values.
    """
    if by is None:
        splits = [[term] for term in _usual_terms(trials, corpus)]
    else:
        splits = [_terms(trials, corpus, text) for text in dict.fromkeys(by)]
    for terms in splits:
        parts: Iterable[Subset] = [("", np.arange(len(trials), dtype=np.uint32))]
        for term in terms:
            parts = _split(parts, trials, corpus, term)
        yield from parts


def check_columns(trials: pd.DataFrame, corpus: Corpus | None, by: Sequence[str]) -> None:
    """Raises InputError for a column or a value that cannot be split by."""
    for text in by:
        _terms(trials, corpus, text)


def partitions(
    trials: pd.DataFrame, corpus: Corpus | None, columns: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    """Each trial's partition, and those of the columns that part the trials.

    As in NIST's scoring, an impostor with the enrolment's telephone number is in none, or -1.
    """
    numbers, used = np.zeros(len(trials), np.int64), []
    left_out, known = np.zeros(len(trials), bool), _known_columns(trials, corpus)
    for column in (name for name in columns if name in known):
        codes, values = _condition(trials, corpus, column)
        if codes.min() < codes.max():
            numbers = numbers * len(values) + codes
            used.append(column)
            left_out |= _impostors_on_one_phone(trials, column, codes, values)
    return np.where(left_out, -1, numbers), used


def _known_columns(trials: pd.DataFrame, corpus: Corpus | None) -> set[str]:
    of_corpus = [] if corpus is None else list(corpus.utterances.columns)
    sided = (f"{side}.{name}" for side in SIDES for name in of_corpus)
    return {*trials.columns.drop("target", errors="ignore"), *of_corpus, *sided}


def _terms(trials: pd.DataFrame, corpus: Corpus | None, text: str) -> list[Term]:
    known = _known_columns(trials, corpus)
    if text.casefold() in known:
        return [Term(text)]
    terms = []
    for part in re.split("[+,]", text):
        column, equals, value = map(str.strip, part.partition("="))
        if column.casefold() not in known:
            of_trials = ", ".join(name for name in trials.columns if name != "target")
            others = "no corpus is given"
            if corpus:
                others = f"the corpus has {', '.join(corpus.utterances.columns)}"
            raise InputError(
                f"cannot split results by {column!r}: the trials have the columns {of_trials}, "
                f"and {others}. Name one of those, or add the column."
            )
        terms.append(Term(column, _spelling(trials, corpus, column, value) if equals else None))
    return terms


def _spelling(trials: pd.DataFrame, corpus: Corpus | None, column: str, value: str) -> str:
    """The column's own spelling of a value, which may be given in another letter case."""
    codes, values = _condition(trials, corpus, column.casefold())
    present = [values[code] for code in np.flatnonzero(counts_of(codes, len(values)))]
    alike = [text for text in present if text.casefold() == value.casefold()]
    if not alike:
        raise InputError(
            f"no trial has {column}={value}. The column's values include "
            f"{', '.join(map(repr, present[:FEW_VALUES]))}."
        )
    return value if value in alike else alike[0]


def _usual_terms(trials: pd.DataFrame, corpus: Corpus | None) -> Iterator[Term]:
    columns = [name for name in trials.columns if name not in ("model", "test", "target")]
    if corpus is not None:
        own = [name for name in corpus.utterances.columns if name not in REQUIRED + OPTIONAL]
        columns += ["sex", *own, *([SAME_PHONE] if "phone" in own else [])]
    for column in dict.fromkeys(columns):
        _, values = _condition(trials, corpus, column)
        if re.fullmatch(r"condition\d+", column) and values == ["N", "Y"]:
            yield Term(column, "Y")  # one of NIST's common conditions; nobody reports the rest
        elif 2 <= len(values) <= FEW_VALUES:
            yield Term(column)


def _split(
    parts: Iterable[Subset], trials: pd.DataFrame, corpus: Corpus | None, term: Term
) -> Iterator[Subset]:
    column = term.column.casefold()
    codes, values = _condition(trials, corpus, column)
    if len(values) > FEW_VALUES and term.value is None:
        codes, values = _quartiles(codes, values)
    is_shared = np.zeros(len(trials), bool)
    if column in PHONE_MATCHES and "target" in trials:
        is_impostor = ~trials["target"].to_numpy()
        on_one_phone = _impostors_on_one_phone(trials, column, codes, values)
        if on_one_phone.sum() <= is_impostor.sum() / 100:
            is_shared = is_impostor
    for name, positions in parts:
        shared = positions[is_shared[positions]]
        own = positions[~is_shared[positions]] if len(shared) else positions
        counts = counts_of(codes[own], len(values))
        groups = np.split(own[grouped(codes[own], counts)], counts.cumsum()[:-1])
        for value, group in zip(values, groups, strict=True):
            if len(group) and term.value in (None, value):
                whole = np.sort(np.concatenate([group, shared])) if len(shared) else group
                yield f"{name}{'+' if name else ''}{term.column}={value}", whole


def _impostors_on_one_phone(
    trials: pd.DataFrame, column: str, codes: np.ndarray, values: list[str]
) -> np.ndarray:
    matches = np.array([value == PHONE_MATCHES.get(column) for value in values])
    return matches[codes] & ~trials["target"].to_numpy()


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
        return np.select([unknown, same], [0, 2], 1).astype(np.int8), ["", "no", "yes"]
    else:
        texts = _texts(corpus, side, name)
    codes, values = pd.factorize(np.array(texts, object), sort=True)
    small = codes.astype(np.int16 if len(values) < 1 << 15 else np.int32)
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
    quarters = [numbers[known & (ranges == index)] for index in range(4)]
    names = [f"{part.min():g} to {part.max():g}" if len(part) else "" for part in quarters]
    return np.where(known, ranges, 4).astype(np.int8)[codes], [*names, ""]
