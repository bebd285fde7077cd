"""The background whose states stand side by side: a GMM, or a segmental GMM."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ...cluster.errors import UnusableError
from ...kernels.mixture import Mixture
from ...kernels.states import NoPathError, Search, States, Statistics
from ..items import Item
from ..products import Background, Features, Speech


@dataclass(frozen=True)
class MixtureDecoder:
    mixture: Mixture
    features: Features

    def statistics(self, item: Item, *, squares: bool) -> Statistics:
        utterances = ((speech.frames, speech.breaks) for speech in item.values(self.features))
        with _reporting():
            return self.mixture.total_statistics(utterances, squares=squares)

    def log_likelihood(self, speech: Speech) -> float:
        with _reporting():
            return self.mixture.log_likelihood(speech.frames, speech.breaks)


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except NoPathError:
        raise UnusableError(
            "some frames lie too far from every state to be decoded. Look for wild values in the "
            "features, or normalise them."
        ) from None


class MixtureBackground(Background):
    def decoder(self, states: States, search: Search) -> MixtureDecoder:
        return MixtureDecoder(Mixture(states, search), self.features)
