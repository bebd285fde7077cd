"""The columns of a list of trials or scores that has no header, told by what they hold."""

from collections.abc import Collection, Mapping
from enum import IntEnum
from itertools import combinations, zip_longest

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ..formats.scores import nist_columns
from .cells import LABELS, NOT_GIVEN, meaning, parse_numbers

IDS_WITHIN = 12  # columns

Sample = list[list[str]]  # the cells of the first rows


class Holds(IntEnum):
    """What most of a column's cells are, from the least like an id to the most."""

    NOTHING = 0
    FRACTIONS = 1
    LABEL_WORDS = 2
    BITS = 3  # 0, 1 and -1
    INTEGERS = 4
    TEXT = 5


LABELLING = (Holds.LABEL_WORDS, Holds.BITS)


def trial_columns(source: str, sample: Sample) -> list[str]:
    """Names the columns `model`, `test` and `label`, and numbers any others, such as a score."""
    if len(sample[0]) == 2:
        return ["model", "test"]
    if nist_columns(sample[0]):
        raise InputError(
            f"{source} has NIST's result lines, whose decisions are no labels. Give the key."
        )
    columns = _columns(sample)
    kinds = [*map(_holds, columns)]
    usual = (2, 0, 3)  # Kaldi's place, VoxCeleb's and WeSpeaker's
    labels = [place for place in usual if place < len(kinds) and kinds[place] in LABELLING]
    spelt_out = [place for place in labels if columns[place][0].lower().endswith("target")]
    label = [*spelt_out, *labels, 2][0]
    others = [place for place in range(len(kinds)) if place != label]
    ids = [place for place in others if kinds[place] != Holds.FRACTIONS]
    model, test, *_ = ids if len(ids) >= 2 else others
    return _names({model: "model", test: "test", label: "label"}, kinds)


def score_columns(
    source: str, sample: Sample, models: Collection[str], tests: Collection[str]
) -> list[str]:
    """Names the columns `model`, `test` and `score`, and numbers any others."""
    if names := nist_columns(sample[0]):
        return names
    columns = _columns(sample)
    kinds = [*map(_holds, columns)]

    def match_quality(pair: tuple[int, int]) -> tuple[int, int]:
        model, test = pair
        rows = zip(columns[model], columns[test], strict=True)
        return sum(m in models and t in tests for m, t in rows), kinds[model] + kinds[test]

    pairs = [
        pair for pair in combinations(range(len(kinds))[:IDS_WITHIN], 2) if _scores(kinds, pair)
    ]
    if not pairs:
        raise InputError(
            f"{source} has no column of scores: its first row is {' '.join(sample[0])[:80]!r}. "
            "Give a list of `model test score`, with each score a plain number."
        )
    model, test = max(pairs, key=match_quality)
    if len(scores := _scores(kinds, (model, test))) > 1:
        raise InputError(
            f"{source}: columns {' and '.join(str(place + 1) for place in scores)} could each be "
            f"the score, as in {' '.join(sample[0])[:80]!r}. Add a first line that names every "
            "column, with model, test and score among the names."
        )
    return _names({model: "model", test: "test", scores[0]: "score"}, kinds)


def _scores(kinds: list[Holds], ids: tuple[int, int]) -> list[int]:
    """Returns the columns that could hold the score.

    Ones and zeros are labels, if there is any other.
    """
    others = [(place, kind) for place, kind in enumerate(kinds) if place not in ids]
    graded = [place for place, kind in others if kind in (Holds.FRACTIONS, Holds.INTEGERS)]
    return graded or [place for place, kind in others if kind == Holds.BITS]


def _columns(sample: Sample) -> list[tuple[str, ...]]:
    return [*zip_longest(*filter(any, sample), fillvalue="")][: len(sample[0])]


def _holds(column: tuple[str, ...]) -> Holds:
    """Judges a column by most of its cells, so that a mistyped one is refused with its line."""
    cells = pd.Series([cell for cell in column if cell.lower() not in NOT_GIVEN], dtype=object)
    if cells.empty:
        return Holds.TEXT if any(column) else Holds.NOTHING
    values = parse_numbers(cells.str.replace(",", "."))
    numbers = values[~np.isnan(values)]
    if 2 * len(numbers) < len(cells):
        words = cells.isin([cell for cell in set(cells) if meaning(cell, LABELS)])
        return Holds.LABEL_WORDS if words.mean() > 0.5 else Holds.TEXT
    if np.isin(numbers, (0, 1, -1)).all():
        return Holds.BITS
    return Holds.INTEGERS if (numbers == numbers.round()).all() else Holds.FRACTIONS


def _names(named: Mapping[int, str], kinds: list[Holds]) -> list[str]:
    return [named.get(place, f"column{place + 1}") for place in range(len(kinds))]
