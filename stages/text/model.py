"""A chain together with all it takes to spell a text, and its decoder."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ...cluster.errors import UnusableError
from ...kernels.chain.decoder import ChainDecoder, NoPathError
from ...kernels.chain.states import Chain, ChainStatistics
from ...kernels.states import Search, States
from .alignment import Alignment
from .lexicon import Lexicon
from .spelling import Inventory, Unit, speller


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

    def to_arrays(self) -> dict[str, np.ndarray]:
        naming = {"units": self.inventory.units, "sizes": self.inventory.sizes}
        naming |= {"spells": self.lexicon.spells}
        texts = {"units": json.dumps(naming), "lexicon": self.lexicon.entries}
        encoded = {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
        return {**vars(self.states), "loops": self.chain.loops, **encoded}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        states = States(*(arrays[field.name] for field in fields(States)))
        naming = json.loads(arrays["units"].tobytes())
        return cls(
            Chain(states, arrays["loops"]),
            Inventory(tuple(Unit(*unit) for unit in naming["units"]), tuple(naming["sizes"])),
            Lexicon(arrays["lexicon"].tobytes().decode(), naming["spells"]),
        )


class TextDecoder:
    """Decodes utterances along their texts. One that cannot be raises `UnusableError`."""

    def __init__(self, model: ChainModel, search: Search) -> None:
        self.model = model
        self._decoder = ChainDecoder(model.chain, search)
        self._spell = speller(model.lexicon, model.inventory)

    def log_likelihood(self, frames: np.ndarray, breaks: np.ndarray, text: str) -> float:
        with _reporting():
            return self._decoder.log_likelihood(frames, breaks, self._spell(text).graph)

    def statistics(
        self, frames: np.ndarray, breaks: np.ndarray, text: str, squares: bool = True
    ) -> ChainStatistics:
        """Squares cost a chain next to nothing, so they are always gathered."""
        return self.add(self.model.chain.no_statistics(), frames, breaks, text)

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
