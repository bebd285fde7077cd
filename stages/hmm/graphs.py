"""Compiles a text into a decoding graph: words, their phones, units in context, and states."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from ...cluster.errors import UnusableError
from ...kernels.chain.graph import Graph
from .lexicon import SILENCE, Lexicon

UNTRAINED = "<untrained>"  # stands in for any phone that training never met


class OutOfVocabularyError(UnusableError):
    """A text is empty, or has a word without a pronunciation."""


class UntrainedTextError(UnusableError):
    """None of a text's units has a model."""


class Unit(NamedTuple):
    """A phone or whole word, after `left` and before `right`; an empty context is any."""

    left: str
    phone: str
    right: str

    def __str__(self) -> str:
        return f"{self.left and self.left + '-'}{self.phone}{self.right and '+' + self.right}"


@dataclass(frozen=True)
class Inventory:
    """The units that have models. Their states are numbered in this order."""

    units: tuple[Unit, ...] = (Unit("", SILENCE, ""), Unit("", UNTRAINED, ""))
    sizes: tuple[int, ...] = (3, 1)  # each unit's number of states

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        units = tuple(Unit(*unit) for unit in arrays["units"].tolist())
        return cls(units, tuple(arrays["sizes"].tolist()))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"units": np.array(self.units), "sizes": np.array(self.sizes)}

    def with_phones(self, phones: Iterable[str], n_states: int) -> Self:
        added = [Unit("", phone, "") for phone in sorted(set(phones)) if not self.knows(phone)]
        sizes = [n_states] * len(added)
        return replace(self, units=(*self.units, *added), sizes=(*self.sizes, *sizes))

    def with_contexts(self, counts: Counter[Unit], least: int) -> Self:
        """Adds the triphones, and then the biphones, that were counted `least` times or more."""
        biphones: Counter[Unit] = Counter()
        for unit, count in counts.items():
            biphones[unit._replace(left="")] += count
            biphones[unit._replace(right="")] += count
        added = [
            unit
            for kind in (counts, biphones)
            for unit in sorted(kind, key=lambda unit, kind=kind: (-kind[unit], unit))
            if kind[unit] >= least
            and unit.phone not in (SILENCE, UNTRAINED)
            and unit not in self.index
        ]
        sizes = [self.sizes[self.find(unit)] for unit in added]
        return replace(self, units=(*self.units, *added), sizes=(*self.sizes, *sizes))

    @cached_property
    def index(self) -> dict[Unit, int]:
        return {unit: number for number, unit in enumerate(self.units)}

    @cached_property
    def first_states(self) -> np.ndarray:
        return np.cumsum((0, *self.sizes[:-1]))

    @cached_property
    def state_names(self) -> list[str]:
        sized = zip(self.units, self.sizes, strict=True)
        return [f"{unit} {state + 1}" for unit, size in sized for state in range(size)]

    @cached_property
    def spoken(self) -> np.ndarray:
        """For each state, whether it is of a phone, and not of silence or the stand-in."""
        return np.repeat([u.phone not in (SILENCE, UNTRAINED) for u in self.units], self.sizes)

    def states_of(self, unit: Unit) -> np.ndarray:
        """The states that model a unit, after backing off."""
        found = self.find(unit)
        return self.first_states[found] + np.arange(self.sizes[found])

    def knows(self, phone: str) -> bool:
        return Unit("", phone, "") in self.index

    def find(self, unit: Unit) -> int:
        """Backs off from a triphone to its commoner biphone, the monophone, and the stand-in."""
        left, phone, right = unit
        biphones = [Unit(left, phone, ""), Unit("", phone, right)]
        for choices in ([unit], biphones, [Unit("", phone, "")]):
            if found := [self.index[choice] for choice in choices if choice in self.index]:
                return min(found)
        return self.index[Unit("", UNTRAINED, "")]


@dataclass(frozen=True)
class TextGraph:
    """A text's graph, and what each of its N nodes is part of."""

    graph: Graph
    words: tuple[str, ...]
    phones: tuple[str, ...]  # every phone of every pronunciation, and the silences
    word_of_node: np.ndarray  # (N,) into words; -1 in silence
    phone_of_node: np.ndarray  # (N,) into phones
    plain: np.ndarray  # the nodes of the words' first pronunciations


class _Phone(NamedTuple):
    name: str
    word: int  # -1 for silence
    after: tuple[int, ...]  # the phones that it can follow; _START for none
    plain: bool  # whether it is of its word's first pronunciation


class _Copy(NamedTuple):
    """A phone's nodes for those of its neighbours that call for one and the same unit."""

    lefts: list[str]
    rights: tuple[str, ...]
    first: int
    last: int


_START = -1


@lru_cache(maxsize=2)
def graph_compiler(lexicon: Lexicon, inventory: Inventory) -> Callable[[str], TextGraph]:
    """Gives `compile_graph` with a cache, since every pass of training meets the same texts."""
    return lru_cache(maxsize=2048)(lambda text: compile_graph(text, lexicon, inventory))


def compile_graph(text: str, lexicon: Lexicon, inventory: Inventory) -> TextGraph:
    """Allows any pronunciation of each word, with optional silence around and between words."""
    words = lexicon.words(text)
    if not words:
        raise OutOfVocabularyError("it has no text: fill in the text column")
    phones, ends = _phones(words, lexicon, inventory)
    if not any(inventory.knows(phone.name) for phone in phones if phone.word >= 0):
        raise UntrainedTextError(
            "the background has none of its words, so there are no models of them"
        )
    return _in_context(words, phones, ends, inventory)


def _in_context(
    words: list[str], phones: list[_Phone], ends: tuple[int, ...], inventory: Inventory
) -> TextGraph:
    """Gives each phone a row of nodes for every unit that its possible neighbours call for."""
    rights = [{SILENCE} if number in ends else set() for number in range(len(phones))]
    for phone in phones:
        for before in set(phone.after) - {_START}:
            rights[before].add(phone.name)

    states, owners, arcs, initial, final = [], [], [], [], []
    copies: list[list[_Copy]] = []
    for number, phone in enumerate(phones):
        lefts = {SILENCE if before == _START else phones[before].name for before in phone.after}
        copies.append([])
        for (unit, its_rights), its_lefts in _units(phone.name, lefts, rights[number], inventory):
            size, first = inventory.sizes[unit], int(inventory.first_states[unit])
            copy = _Copy(its_lefts, its_rights, len(states), len(states) + size - 1)
            copies[number].append(copy)
            states += range(first, first + size)
            owners += [number] * size
            arcs += [(node, node + 1) for node in range(copy.first, copy.last)]
            arcs += [(last, copy.first) for last in _leading_to(copy, phone, phones, copies)]
            if _START in phone.after and SILENCE in its_lefts:
                initial.append(copy.first)
            if number in ends and SILENCE in its_rights:
                final.append(copy.last)

    nodes = np.arange(len(states))
    graph = Graph(np.array(states), np.array(arcs), np.isin(nodes, initial), np.isin(nodes, final))
    plain = [own[0] for phone, own in zip(phones, copies, strict=True) if phone.plain]
    return TextGraph(
        graph,
        tuple(words),
        tuple(phone.name for phone in phones),
        np.array([phone.word for phone in phones])[owners],
        np.array(owners),
        np.array([node for copy in plain for node in range(copy.first, copy.last + 1)]),
    )


def _phones(
    words: list[str], lexicon: Lexicon, inventory: Inventory
) -> tuple[list[_Phone], tuple[int, ...]]:
    """The phones of a text, each after all that it can follow, and those that can end it."""
    phones = [_Phone(SILENCE, -1, (_START,), False)]
    ends = (_START, 0)
    for position, word in enumerate(words):
        ways = [way for way in lexicon.pronunciations(word) if way]
        if not ways:
            raise OutOfVocabularyError(f"the lexicon lacks {word!r}: add it, or correct the text")
        trained = [way for way in ways if all(map(inventory.knows, way))]
        lasts = []
        for variant, way in enumerate(trained or ways):
            after = ends
            for name in way:
                phones.append(_Phone(name, position, after, variant == 0))
                after = (len(phones) - 1,)
            lasts += after
        phones.append(_Phone(SILENCE, -1, tuple(lasts), False))
        ends = (*lasts, len(phones) - 1)
    return phones, ends


def _units(
    phone: str, lefts: set[str], rights: set[str], inventory: Inventory
) -> Iterable[tuple[tuple[int, tuple[str, ...]], list[str]]]:
    """Splits all pairs of neighbours into blocks that share a unit: ((unit, rights), lefts)."""
    blocks = defaultdict(list)
    for left in sorted(lefts):
        by_unit = defaultdict(list)
        for right in sorted(rights):
            by_unit[inventory.find(Unit(left, phone, right))].append(right)
        for unit, its_rights in by_unit.items():
            blocks[unit, tuple(its_rights)].append(left)
    return blocks.items()


def _leading_to(
    copy: _Copy, phone: _Phone, phones: list[_Phone], copies: list[list[_Copy]]
) -> list[int]:
    """The last nodes of the copies that agree with this one about who is next to whom."""
    return [
        earlier.last
        for before in phone.after
        if before != _START and phones[before].name in copy.lefts
        for earlier in copies[before]
        if phone.name in earlier.rights
    ]
