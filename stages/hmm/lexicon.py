"""From a text to its words, and from a word to the ways of saying it."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np

from ...cluster.keys import digest, key_of
from ..formats.files import opened
from ..formats.text import composed, decoded
from .dictionaries import read_entries

Pronunciation = tuple[str, ...]

SILENCE = "<sil>"
SILENT_PHONES = frozenset({"sil", "sp", "pau", "h#", "epi", SILENCE})

_ARPABET = re.compile(
    r"(a[aehowy]|e[hry]|i[hy]|o[wy]|u[hw])[012]?|[cdhjstz]h|ng|[bdfgklmnprstvwyz]", re.IGNORECASE
)
_NUMBERS_OR_BARE_RETURNS = re.compile(rb"[ \t][-+.]?\d|\r(?!\n)")
_UP_TO_NINETEEN = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SHORTEST_PIECE = 4  # shorter entries are mostly abbreviations, said letter by letter


@dataclass(frozen=True)
class Lexicon:
    """Pronunciations by word. Without entries, every word is a unit of its own.

    The entries are sorted lines, `word<tab>phones<tab>other phones`, in one string: so even a
    large lexicon is stored, sent and opened in milliseconds.
    """

    entries: str = ""
    spells: bool = False  # whether a missing word gets a guessed pronunciation

    @classmethod
    def of(cls, words: Mapping[str, Iterable[Pronunciation]]) -> Self:
        lines = (
            "\t".join([word, *dict.fromkeys(" ".join(phones) for phones in ways)])
            for word, ways in words.items()
        )
        return cls("\n".join(sorted(lines)))

    def words(self, text: str) -> list[str]:
        """The words of a text, in lower case and without the punctuation around them."""
        words = []
        for token in _folded(text).split():
            bare = _without_punctuation(token)
            if listed := [form for form in (token, bare) if self._listed(form)]:
                words.append(listed[0])
            else:
                for part in re.split(r"[-_\u2010-\u2015]", bare):
                    words += self._read_out(_without_punctuation(part))
        return [word for word in words if word and self._listed(word) != ((),)]

    def pronunciations(self, word: str) -> tuple[Pronunciation, ...]:
        """The ways of saying one of `words`; none if it is missing."""
        if not self.entries:
            return ((word,),)
        return self._listed(word) or (self._guess(word) if self.spells else ())

    def lacks(self, word: str) -> bool:
        return bool(self.entries) and not self._listed(word)

    def to_arrays(self) -> dict[str, np.ndarray]:
        encoded = np.frombuffer(self.entries.encode(), np.uint8)
        return {"lexicon": encoded, "spells": np.array(self.spells)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(arrays["lexicon"].tobytes().decode(), bool(arrays["spells"]))

    def _listed(self, word: str) -> tuple[Pronunciation, ...]:
        if word not in self._looked_up:
            start = bisect_left(range(len(self.entries)), word + "\t", key=self._line_at)
            found, *ways = self._line_at(start).split("\t")
            self._looked_up[word] = tuple(tuple(way.split()) for way in ways if found == word)
        return self._looked_up[word]

    def _line_at(self, position: int) -> str:
        start, end = self.entries.rfind("\n", 0, position) + 1, self.entries.find("\n", position)
        return self.entries[start : end if end >= 0 else None]

    @cached_property
    def _looked_up(self) -> dict[str, tuple[Pronunciation, ...]]:
        return {}

    def _read_out(self, word: str) -> list[str]:
        """Figures as English words, if it is those that are listed."""
        if not re.fullmatch(r"[0-9]+", word) or self._listed(word):
            return [word]
        names = english_number(word)
        return names if all(map(self._listed, names)) else [word]

    def _guess(self, word: str) -> tuple[Pronunciation, ...]:
        """Joins the longest listed words found in it; other letters get their usual sound."""
        letters, phones = "".join(filter(str.isalnum, word)), []
        while letters:
            sizes = range(len(letters), _SHORTEST_PIECE - 1, -1)
            size = next((size for size in sizes if self._listed(letters[:size])), 1)
            phones += self._listed(letters[:size])[0] if size > 1 else self._sounds[letters[0]]
            letters = letters[size:]
        return (tuple(phone for phone, _ in groupby(phones)),) if phones else ()

    @cached_property
    def _sounds(self) -> dict[str, list[str]]:
        """For each letter, the phone that most often starts the words that start with it."""
        sounds = defaultdict(list)
        starts = Counter(re.findall(r"^(.)\S*\t(\S+)", self.entries, re.MULTILINE))
        for (letter, phone), _ in starts.most_common():
            sounds.setdefault(letter, [phone])
        return sounds


def english_number(figures: str) -> list[str]:
    """Two figures as YOHO says them; any other number of them one by one."""
    small = _UP_TO_NINETEEN.split()
    if len(figures) != 2 or figures[0] == "0":
        return [small[int(figure)] for figure in figures]
    tens, ones = divmod(int(figures), 10)
    if tens == 1:
        return [small[10 + ones]]
    return [_TENS.split()[tens - 2], *([small[ones]] if ones else [])]


@dataclass(frozen=True)
class LexiconSource:
    """`words`, `english`, or a dictionary file. It is keyed by content, without being parsed."""

    choice: str
    spells: bool = False

    @cached_property
    def key(self) -> str:
        key = key_of(digest(self._content), self.choice == "words", self.spells)
        # A store may hold models of such a file in which numbers or further lines were phones.
        return key_of(key, 2) if _NUMBERS_OR_BARE_RETURNS.search(self._content) else key

    def read(self) -> Lexicon:
        if self.choice == "words":
            return Lexicon()
        text = decoded(self._content, self.choice)
        return Lexicon(_parse(text, self.choice).entries, self.spells)

    @cached_property
    def _content(self) -> bytes:
        if self.choice == "words":
            return b""
        english = Path(__file__).with_name("english.dict")
        with opened(str(english) if self.choice == "english" else self.choice) as file:
            return file.read()


@lru_cache(maxsize=1)  # a run checks its texts first, and then trains
def _parse(text: str, path: str) -> Lexicon:
    entries = read_entries(text, path)
    names = _phone_names({phone for entry in entries for phone in entry.phones})
    words: dict[str, list[Pronunciation]] = defaultdict(list)
    for _, word, phones in entries:
        words[_folded(word)].append(tuple(names[phone] for phone in phones if phone in names))
    return Lexicon.of(words)


def _phone_names(phones: set[str]) -> dict[str, str]:
    """Leaves out pauses, which graphs add themselves, and ARPAbet's stress marks.

    In any other alphabet, letter case and figures may tell phones apart.
    """
    spoken = {phone for phone in phones if phone.lower() not in SILENT_PHONES}
    if all(map(_ARPABET.fullmatch, spoken)):
        return {phone: phone.lower().rstrip("012") for phone in spoken}
    return {phone: phone for phone in spoken}


def _folded(text: str) -> str:
    return composed(text).lower().replace("’", "'")


def _without_punctuation(token: str) -> str:
    return token.strip("".join(c for c in token if unicodedata.category(c).startswith("P")))
