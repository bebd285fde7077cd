"""Scores as Kaldi's lists and as the result lines of NIST's evaluations."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .kaldi import checked_key

if TYPE_CHECKING:
    import pandas as pd


class TrialScore(NamedTuple):
    model: str
    test: str
    score: float
    sex: str = ""  # of the model: m or f
    side: str = "a"


@dataclass(frozen=True)
class NistLayout:
    fields: Sequence[str]
    training: str  # the names of the year's core conditions
    testing: str
    capitals: bool = False


_OLD = ("sex", "model", "testing", "test", "decision", "score")
_SIDED = ("training", "adaptation", "testing", "sex", "model", "test", "side", "decision", "score")

NIST_LAYOUTS = {
    2002: NistLayout(_OLD, "", "1C", capitals=True),
    2003: NistLayout(_OLD, "", "1L", capitals=True),
    2004: NistLayout([name for name in _SIDED if name != "side"], "1side", "1side"),
    2005: NistLayout(_SIDED, "1conv4w", "1conv4w"),
    2006: NistLayout(_SIDED, "1conv4w", "1conv4w"),
    2008: NistLayout(_SIDED, "short2", "short3"),
    2010: NistLayout([name for name in _SIDED if name != "adaptation"], "core", "core"),
}
_FORMS = {"sex": "[mf]", "adaptation": "[nu]", "side": "[a-z]", "decision": "[tf]"}


def kaldi_lines(results: Iterable[TrialScore]) -> Iterator[str]:
    for result in results:
        yield f"{checked_key(result.model)} {checked_key(result.test)} {result.score:.9g}\n"


def nist_lines(
    results: Iterable[TrialScore], layout: NistLayout, threshold: float
) -> Iterator[str]:
    """Yields NIST's result lines. A trial is accepted if its score is at least the threshold."""
    case = str.upper if layout.capitals else str.lower
    fixed = {"training": layout.training, "testing": layout.testing, "adaptation": "n"}
    for result in results:
        values = fixed | result._asdict()
        values["sex"], values["score"] = case(result.sex), f"{result.score:.9g}"
        values["decision"] = case("t" if result.score >= threshold else "f")
        yield " ".join(checked_key(values[name]) for name in layout.fields) + "\n"


def nist_columns(cells: Sequence[str]) -> list[str] | None:
    """Returns the names of a line's cells, if it is a result line of one of NIST's years."""
    for layout in NIST_LAYOUTS.values():
        if len(cells) == len(layout.fields) and all(
            re.fullmatch(_FORMS.get(name, ".+"), cell.lower())
            for name, cell in zip(layout.fields, cells, strict=True)
        ):
            return list(layout.fields)
    return None


def with_tests_named_as(rows: "pd.DataFrame", tests: "pd.Index") -> "pd.DataFrame":
    """Spells the scores' `test` as in `tests`, where the side of a call is part of the id.

    NIST gives the side in a column of its own, and Kaldi leaves it out if a segment has only one.
    """
    import pandas as pd

    segments = rows["test"].cat
    if "side" not in rows and segments.categories.isin(tests).all():
        return rows
    known, by_side = set(tests.tolist()), defaultdict(dict)
    for test in known:
        if found := re.fullmatch(r"(.+)[-_:]([a-z])", test.lower()):
            by_side[found[1]][found[2]] = test

    def named(segment: str, side: str) -> str:
        sides = by_side.get(segment.lower().removesuffix(".sph"), {})
        if side:
            return sides.get(side.lower(), segment)
        return sides["a"] if segment not in known and list(sides) == ["a"] else segment

    pairs, sides = segments.codes.to_numpy(np.int64), [""]
    if "side" in rows:
        sides = rows["side"].cat.categories.tolist()
        pairs = pairs * len(sides) + rows["side"].cat.codes.to_numpy()
    codes, distinct = pd.factorize(pairs)
    texts = segments.categories.tolist()
    names = [named(texts[pair // len(sides)], sides[pair % len(sides)]) for pair in distinct]
    return rows.assign(test=pd.Categorical(names).take(codes))
