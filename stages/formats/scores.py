"""Scores as Kaldi's lists and as the result lines of NIST's evaluations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .kaldi import checked_key


class Result(NamedTuple):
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


def kaldi_lines(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        yield f"{checked_key(result.model)} {checked_key(result.test)} {result.score:.9g}\n"


def nist_lines(results: Iterable[Result], layout: NistLayout, threshold: float) -> Iterator[str]:
    """A trial is accepted if its score is at least the threshold."""
    case = str.upper if layout.capitals else str.lower
    fixed = {"training": layout.training, "testing": layout.testing, "adaptation": "n"}
    for result in results:
        values = fixed | result._asdict()
        values["sex"], values["score"] = case(result.sex), f"{result.score:.9g}"
        values["decision"] = case("t" if result.score >= threshold else "f")
        yield " ".join(checked_key(values[name]) for name in layout.fields) + "\n"
