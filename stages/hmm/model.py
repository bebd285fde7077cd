"""A chain together with all it takes to spell a text, and its decoder."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ...cluster.errors import UnusableError
from ...kernels.chain.decoder import ChainDecoder
from ...kernels.chain.states import Chain, ChainStatistics, with_segments
from ...kernels.states import NoPathError, Search, States
from .alignment import Alignment
from .lexicon import SILENCE, Lexicon
from .spelling import UNTRAINED, Inventory, Unit, speller


@dataclass(frozen=True)
class ChainModel:
    chain: Chain
    inventory: Inventory
    lexicon: Lexicon

    @property
    def states(self) -> States:
        return self.chain.states

    @property
    def scored(self) -> np.ndarray:
        """(S,): the rows that count in a score. Silence tells of the room, not the speaker."""
        return np.repeat(self.inventory.spoken, self.chain.n_gaussians)

    @property
    def names(self) -> list[str]:
        """Each row's unit and state."""
        return [name for name in self.inventory.state_names for _ in range(self.chain.n_gaussians)]

    def decoder(self, search: Search, states: States | None = None) -> "TextDecoder":
        """The decoder of this model, or of a speaker's adapted states."""
        chain = replace(self.chain, states=states or self.states)
        return TextDecoder(replace(self, chain=chain), search)

    def in_contexts(self, phone_rows: Iterable[Sequence[str]], least: int) -> Self:
        """Gives each context met `least` times in the rows a copy of its phone's model."""
        counts: Counter[Unit] = Counter()
        for phones in phone_rows:
            counts.update(map(Unit, [SILENCE, *phones], phones, [*phones[1:], SILENCE]))
        inventory = self.inventory.with_contexts(counts, least)
        sources = np.concatenate([self.inventory.states_of(unit) for unit in inventory.units])
        return replace(self, chain=self.chain.take(sources), inventory=inventory)

    def with_phones(self, phones: Iterable[str], n_states: int) -> Self:
        """Gives the phones that have no model one of the stand-in's states."""
        inventory = self.inventory.with_phones(phones, n_states)
        old, new = len(self.chain.loops), sum(inventory.sizes)
        (stand_in,) = self.inventory.states_of(Unit("", UNTRAINED, ""))
        chain = self.chain.take(np.r_[:old, [stand_in] * (new - old)].astype(int))
        if (max_duration := chain.states.max_duration) > 1:
            chain = with_segments(chain, max_duration, "uniform", np.arange(new) >= old)
        return replace(self, chain=chain, inventory=inventory)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All but the lexicon, which is large and does not change."""
        return {**vars(self.states), "loops": self.chain.loops, **self.inventory.to_arrays()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], lexicon: Lexicon) -> Self:
        states = States(*(arrays[field.name] for field in fields(States)))
        return cls(Chain(states, arrays["loops"]), Inventory.from_arrays(arrays), lexicon)


class TextDecoder:
    """Decodes utterances along their texts. One that cannot be raises `UnusableError`."""

    def __init__(self, model: ChainModel, search: Search) -> None:
        self.model, self.search = model, search
        self._decoder = ChainDecoder(model.chain, search)
        self._spell = speller(model.lexicon, model.inventory)

    def log_likelihood(self, frames: np.ndarray, breaks: np.ndarray, text: str) -> float:
        with _reporting():
            return self._decoder.log_likelihood(frames, breaks, self._spell(text).graph)

    def add(
        self, statistics: ChainStatistics, frames: np.ndarray, breaks: np.ndarray, text: str
    ) -> ChainStatistics:
        """Adds an utterance into the very arrays of `statistics`."""
        with _reporting():
            return self._decoder.add(statistics, frames, breaks, self._spell(text).graph)

    def align(self, frames: np.ndarray, breaks: np.ndarray, text: str) -> Alignment:
        spelling = self._spell(text)
        with _reporting():
            nodes = self._decoder.path(frames, breaks, spelling.graph)
        return Alignment.of_path(nodes, spelling, self.model.inventory)


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except NoPathError as error:
        raise UnusableError(f"{error}: check its text, or give units fewer states") from None
