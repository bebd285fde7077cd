"""The size of frames or vectors that came from outside, where nothing makes it the same for all."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ...cluster.errors import InputError
from ...cluster.packs import Arrays
from ...kernels.states import States
from ..items import Collection, Item
from ..products import Features, Speech, Vectors
from ..work import Work
from .utterances import Utterance, singly

UTTERANCES_LOOKED_AT = 20


class Sizes(Collection[Arrays]):
    """Asking for these also finds every unusable utterance before any training."""

    kept: ClassVar[bool] = True
    per_utterance: ClassVar[bool] = True

    source: Features | Vectors

    def compute(self, item: Item) -> Arrays:
        value = item[self.source]
        values = value.frames if isinstance(value, Speech) else value["vector"]
        return {"size": np.array(values.shape[-1])}


def common_size(
    work: Work, source: Features | Vectors, utterances: Sequence[Utterance]
) -> int | None:
    """None if no utterance is usable."""
    found = work.values(Sizes(source), singly(utterances))
    examples = {int(each["size"]): of for of, each in zip(utterances, found, strict=True) if each}
    if len(examples) > 1:
        sizes = ", ".join(f"{size} for {of.name} ({of.path})" for size, of in examples.items())
        raise InputError(f"the count of columns differs: {sizes}. Make them all in the same way.")
    return next(iter(examples), None)


def require_size(work: Work, features: Features, states: States, name: str) -> None:
    """For a model, called `name`, that was trained on other frames than these."""
    size = common_size(work, features, work.data.utterances[:UTTERANCES_LOOKED_AT])
    if size not in (None, states.n_features):
        raise InputError(
            f"{name} is a GMM of {states.n_features} features, and the frames have {size}. "
            "Use features of the kind that it was trained on."
        )
