"""Finds the words that are out of vocabulary and the phones that were never trained."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

from ...cluster.errors import InputError, some_of
from ..data.utterances import Utterance
from .lexicon import Lexicon

WORDS_LISTED = 20
NAMES_LISTED = 3


@dataclass(frozen=True)
class Coverage:
    """The names of the utterances that hold each word, and of those that have no text."""

    lexicon: Lexicon
    by_word: Mapping[str, list[str]]
    without_text: list[str]

    @classmethod
    def of(cls, utterances: Iterable[Utterance], lexicon: Lexicon) -> Self:
        by_word, without_text, words_of = defaultdict(list), [], cache(lexicon.words)
        for utterance in utterances:
            words = [word for token in utterance.text.split() for word in words_of(token)]
            for word in dict.fromkeys(words):
                by_word[word].append(utterance.name)
            if not words:
                without_text.append(utterance.name)
        return cls(lexicon, dict(by_word), without_text)

    def missing(self) -> dict[str, list[str]]:
        """Gives the out-of-vocabulary words, each with the utterances that hold it."""
        return self._where(self.lexicon.lacks)

    def undecodable(self) -> set[str]:
        """Gives the utterances that lack a text, or a pronunciation of one of their words."""
        unknown = self._where(lambda word: not self.lexicon.pronunciations(word))
        return {*self.without_text}.union(*unknown.values())

    def phones(self) -> set[str]:
        """Gives the phones of the utterances whose texts can be compiled into graphs."""
        undecodable = self.undecodable()
        words = (word for word, names in self.by_word.items() if not undecodable.issuperset(names))
        return {
            phone for word in words for way in self.lexicon.pronunciations(word) for phone in way
        }

    def untrained(self, knows: Callable[[str], bool]) -> dict[str, list[str]]:
        """The phones without a model, in words that cannot be said without one."""
        found = defaultdict(list)
        for word, names in self.by_word.items():
            ways = self.lexicon.pronunciations(word)
            if not any(all(map(knows, way)) for way in ways):
                for phone in {phone for way in ways for phone in way if not knows(phone)}:
                    found[phone] += names
        return {phone: sorted(set(found[phone])) for phone in sorted(found)}

    def _where(self, test: Callable[[str], bool]) -> dict[str, list[str]]:
        return {word: self.by_word[word] for word in sorted(self.by_word) if test(word)}


def listing(found: Mapping[str, list[str]]) -> list[str]:
    """A line for each word, the commonest first, with the utterances that hold it."""
    words = sorted(found, key=lambda word: -len(found[word]))
    lines = [f"  {word}: {some_of(found[word], NAMES_LISTED)}" for word in words[:WORDS_LISTED]]
    if rest := words[WORDS_LISTED:]:
        lines.append(f"  and {some_of(rest, 100)}")
    return lines


def refuse_gaps(coverage: Coverage) -> None:
    """Raises InputError if a text is empty or has a word that is not listed."""
    lines = []
    if empty := coverage.without_text:
        lines += [f"{len(empty):,} rows have no text: {some_of(empty, NAMES_LISTED)}."]
    if missing := coverage.missing():
        lines += [f"The lexicon lacks {len(missing):,} words:", *listing(missing)]
    if lines:
        cure = (
            "Mend the texts or the lexicon. Or set `missing` to `skip`, which leaves such rows out "
            "of training, or to `spell`, which also guesses how such words are said."
        )
        raise InputError("\n".join([*lines, cure]))


def remarks(coverage: Coverage, background: set[str], knows: Callable[[str], bool]) -> list[str]:
    """What was done about the gaps. `background` names the rows that train."""
    undecodable, why = coverage.undecodable(), "for lack of a text or a pronunciation"
    untrained = [
        f"{phone} in {some_of(rows, 1)}"
        for phone, names in coverage.untrained(knows).items()
        if (rows := [name for name in names if name not in undecodable])
    ]
    guessed = [*filter(coverage.lexicon.pronunciations, coverage.missing())]
    gaps = {
        "words spelt, since the lexicon lacks them": guessed,
        f"background rows left out {why}": sorted(undecodable & background),
        f"other rows decoded without their words {why}": sorted(undecodable - background),
        "units never met in training, so not scored by their text": untrained,
    }
    return [f"{what}: {len(each):,} ({some_of(each, 5)})" for what, each in gaps.items() if each]
