"""Dictionary files as CMUdict, HTK, Kaldi and the Montreal Forced Aligner write them."""

import re
from itertools import dropwhile, takewhile
from typing import NamedTuple

from ...cluster.errors import InputError

_ENTRY = re.compile(
    r"""(?P<word>\S+?) (\(\d+\))?  # CMUdict numbers its variants
        (\s+\[[^\]]*\])?           # HTK's output symbol
        (?P<phones>(\s+[^\s\#]\S*)*) (\s+\#.*)?""",
    re.VERBOSE,
)
_is_number = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?").fullmatch


class DictionaryEntry(NamedTuple):
    line: int
    word: str
    phones: list[str]


def read_entries(text: str, path: str) -> list[DictionaryEntry]:
    """Each pronunciation, without the probabilities that may stand before it."""
    entries = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and line != "#" and not line.startswith((";;;", "# ", "##")):
            found = _ENTRY.fullmatch(line)
            word, phones = (found["word"], found["phones"].split()) if found else (line, [])
            # HTK escapes a leading quote with a backslash.
            entries.append(DictionaryEntry(number, word.removeprefix("\\"), phones))
    if not entries:
        raise InputError(f"The lexicon {path} is empty. Write a word and its phones on each line.")
    if any(entry.phones and _is_number(entry.phones[0]) for entry in entries):
        entries = _without_probabilities(entries)
    for line, word, phones in entries:
        if not phones:
            raise InputError(
                f"{path}, line {line}: {word[:60]!r} has no phones. "
                "Write a word and then its phones, with spaces between them."
            )
    return entries


def _without_probabilities(entries: list[DictionaryEntry]) -> list[DictionaryEntry]:
    """Where figures are phones too, as in X-SAMPA, a whole number is a probability only in a
    column that has one in every line."""
    numbers = [[*takewhile(_is_number, entry.phones)] for entry in entries]
    if not _figures_are_phones(entries, numbers):
        return [each._replace(phones=[*dropwhile(_is_number, each.phones)]) for each in entries]
    columns = zip(*numbers, strict=False)
    shared = len([*takewhile(lambda column: all(map(_is_probability, column)), columns)])
    kept = []
    for entry, own in zip(entries, numbers, strict=True):
        fractions = [place for place, text in enumerate(own, 1) if not text.isdigit()]
        kept.append(entry._replace(phones=entry.phones[max([shared, *fractions]) :]))
    return kept


def _figures_are_phones(entries: list[DictionaryEntry], numbers: list[list[str]]) -> bool:
    all_numbered = all(numbers)
    for entry, own in zip(entries, numbers, strict=True):
        rest = entry.phones[len(own) :] or own[-1:]
        if any(map(str.isdigit, rest)) or (
            own and not all_numbered and not _is_probability(own[0])
        ):
            return True
    return False


def _is_probability(number: str) -> bool:
    return not number.isdigit() or number in ("0", "1")
