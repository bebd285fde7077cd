"""What the cells of a table mean: text, numbers, and the many spellings of a few words."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

# A spreadsheet runs a cell that starts so. An apostrophe in front keeps it text; texts that already
# have one get another, so that reading undoes writing exactly. Plain numbers are harmless.
FORMULA = re.compile(r"'*(?![+-]\d*\.?\d+$)[=+\-@]")


def _spellings(**words: str) -> dict[str, str]:
    return {
        spelling: word for word, others in words.items() for spelling in (word, *others.split())
    }


NOT_GIVEN = ("", "-", "na", "n/a", "nan")  # as people, R and pandas write it
ROLES = _spellings(
    background="bg ubm world",
    enrol="enroll enrolment enrollment",
    test="tests verify verification probe",
)
SEXES = _spellings(m="male man", f="female woman") | dict.fromkeys(
    (*NOT_GIVEN, "?", "u", "unknown", "x", "other", "nonbinary"), ""
)
ANSWERS = _spellings(yes="y true 1 1.0", no="n false 0 0.0") | dict.fromkeys(NOT_GIVEN, "no")
LABELS = _spellings(
    target="tgt tar 1 1.0 true t yes y same genuine client",
    nontarget="non imp impostor imposter 0 0.0 -1 false f no n different",
)


def meaning(text: str, spellings: Mapping[str, str]) -> str | None:
    """Returns the word that `text` spells, in any letter case; `Non-Target` is `nontarget`."""
    return spellings.get(re.sub(r"(?<=[a-z])[ _-]", "", text.casefold()))


def meanings(column: pd.Series, spellings: Mapping[str, str]) -> pd.Series:
    """Applies `meaning` to a categorical column. A cell that spells no word becomes missing."""
    words = pd.Categorical([meaning(text, spellings) for text in column.cat.categories.tolist()])
    return pd.Series(words[column.cat.codes.to_numpy()], index=column.index, copy=False)


def parse_numbers(text: pd.Series, *, decimal_comma: bool = False) -> np.ndarray:
    """Returns the cells as floats, with NaN for all that is not surely a number.

    A comma is a decimal mark if the caller knows so, or if some cell shows that it does not group
    thousands; never in a column that also has points.
    """
    cells = [cell.replace("−", "-") for cell in text.tolist()]
    commas = [cell for cell in cells if "," in cell]
    if commas and not any("." in cell for cell in cells):
        thousands = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
        if decimal_comma or not all(map(thousands.fullmatch, commas)):
            cells = [cell.replace(",", ".") for cell in cells]
    return np.array([_number(cell) for cell in cells], float)


def _number(text: str) -> float:
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan
