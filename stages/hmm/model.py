"""An HMM together with the units and the lexicon that it takes to compile a text's graph."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...kernels.chain.states import Chain, with_segments
from ...kernels.states import States
from ..products import states_from
from .graphs import UNTRAINED, Inventory, Unit
from .lexicon import SILENCE, Lexicon


@dataclass(frozen=True)
class ChainModel:
    chain: Chain
    inventory: Inventory
    lexicon: Lexicon

    @property
    def states(self) -> States:
        return self.chain.states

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
        chain = Chain(states_from(arrays), arrays["loops"])
        return cls(chain, Inventory.from_arrays(arrays), lexicon)
