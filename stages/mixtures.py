"""The background whose states stand side by side: a GMM, or a segmental GMM."""

from dataclasses import dataclass

from ..kernels.mixture import Mixture
from ..kernels.states import Search, States, Statistics
from .items import Item
from .products import Background, Features, Speech


@dataclass(frozen=True)
class MixtureDecoder:
    mixture: Mixture
    features: Features

    def statistics(self, item: Item, *, squares: bool) -> Statistics:
        utterances = ((speech.frames, speech.breaks) for speech in item.values(self.features))
        return self.mixture.total_statistics(utterances, squares=squares)

    def log_likelihood(self, speech: Speech) -> float:
        return self.mixture.log_likelihood(speech.frames, speech.breaks)


class MixtureBackground(Background):
    def decoder(self, states: States, search: Search) -> MixtureDecoder:
        return MixtureDecoder(Mixture(states, search), self.features)
