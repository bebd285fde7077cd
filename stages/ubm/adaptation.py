"""Each group's Baum-Welch statistics under the UBM, and the speaker models adapted from them.

Both are measured from the UBM (see `kernels.scoring`) and stored as float32.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...cluster.errors import UnusableError
from ...kernels import scoring
from ...kernels.estimation import Floors, Parameter, estimate
from ...kernels.states import Search, States, Statistics
from ..data.utterances import Group, seconds_of
from ..items import Arrays, Collection, Item, Lifetime
from ..products import Background, Decoder, statistics_from

# Statistics take some 100 kB however short the speech is, and 20 s are decoded in about 1 ms.
SHORTEST_STORED = 20.0  # seconds


class BaumWelchStats(Collection[Arrays], tag="evidence"):
    """A group's whitened Baum-Welch statistics. States that count in no score are left empty.

    The arrays are those of `Statistics`, whose "moments" are the sums that give the slopes.
    """

    kept = True

    background: Background
    search: Search
    squares: bool = False

    def lifetime(self, group: Group) -> Lifetime:
        return Lifetime.RUN if seconds_of(group) < SHORTEST_STORED else Lifetime.STORE

    def under(self, decoder: Decoder, item: Item) -> Statistics:
        statistics = decoder.statistics(item, squares=self.squares)
        whitened = scoring.whiten(statistics, self.background.states, squares=self.squares)
        if (scored := self.background.scored) is None:
            return whitened
        names = ("segments", "sums", "moments", "squares")
        return replace(whitened, **{n: getattr(whitened, n) * scored[:, None] for n in names})

    def adaptable(self, parameters: frozenset[Parameter]) -> frozenset[Parameter]:
        """Single frames have neither slopes nor durations."""
        is_segmental = self.background.states.max_duration > 1
        return parameters if is_segmental else parameters - {"slopes", "durations"}

    def compute(self, item: Item) -> Arrays:
        whitened = self.under(self.background.own_decoder(self.search), item)
        names = ["segments", "sums"]
        if self.background.states.max_duration > 1:
            names.append("moments")
        if self.squares:
            names.append("squares")
        arrays = {name: getattr(whitened, name) for name in names}
        if not arrays["segments"].any():
            raise UnusableError("none of its frames fell to a state that counts in a score")
        return {**arrays, "log_likelihood": np.array(whitened.log_likelihood)}


class SpeakerModels(Collection[Arrays], tag="speakers"):
    """A model for each group, stored as the offsets by which MAP moved it from the UBM."""

    kept = True

    evidence: BaumWelchStats
    update: frozenset[Parameter]
    relevance: float
    relevance_growth: float
    slope_relevance: float | None
    passes: int
    variance_floor: float

    @property
    def background(self) -> Background:
        return self.evidence.background

    def lifetime(self, group: Group) -> Lifetime:
        lifetime = self.evidence.lifetime(group)
        return Lifetime.TASK if lifetime == Lifetime.RUN and self.passes == 1 else lifetime

    @cached_property
    def adapted(self) -> frozenset[Parameter]:
        return self.evidence.adaptable(self.update)

    @cached_property
    def _origin(self) -> States:
        return scoring.origin(self.background.states)

    def offsets(self, model: Arrays) -> States:
        return replace(self._origin, **{name: model[name] for name in self.adapted})

    def states(self, model: Arrays) -> States:
        return scoring.displace(self.background.states, self.offsets(model))

    def compute(self, item: Item) -> Arrays:
        model = self._adapt(statistics_from(item[self.evidence]))
        for _ in range(self.passes - 1):
            decoder = self.background.decoder(self.states(model), self.evidence.search)
            model = self._adapt(self.evidence.under(decoder, item))
        return model

    def _adapt(self, whitened: Statistics) -> Arrays:
        grown = self.relevance_growth * float(whitened.frames.mean())
        offsets = estimate(
            self._origin,
            whitened,
            self.adapted,
            Floors(variance=self.variance_floor),
            relevance=max(self.relevance, grown),
            slope_relevance=self.slope_relevance,
        )
        offsets = self.background.constrained(offsets)
        names = sorted(self.adapted | {"midpoints"})
        return {name: np.asarray(getattr(offsets, name), np.float32) for name in names}
