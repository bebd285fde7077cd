"""Checks that the frames or vectors from another toolkit all have the same size."""

from collections.abc import Sequence

import numpy as np

from ...cluster.errors import InputError
from ..data.utterances import Utterance, singly
from ..items import Arrays, Collection, Item
from ..products import Features, Speech, Vectors
from ..work import Work


class Sizes(Collection[Arrays], tag="sizes"):
    """Asking for these also finds every unusable utterance before any training."""

    kept = True
    per_utterance = True

    source: Features | Vectors

    def compute(self, item: Item) -> Arrays:
        value = item[self.source]
        values = value.frames if isinstance(value, Speech) else value["vector"]
        return {"size": np.array(values.shape[-1])}


def common_size(
    work: Work, source: Features | Vectors, utterances: Sequence[Utterance]
) -> int | None:
    """Gives the size that all share, or None if no utterance is usable."""
    found = work.values(Sizes(source), singly(utterances))
    examples = {int(each["size"]): of for of, each in zip(utterances, found, strict=True) if each}
    if len(examples) > 1:
        sizes = ", ".join(f"{size} for {of.name} ({of.path})" for size, of in examples.items())
        raise InputError(f"the count of columns differs: {sizes}. Make them all in the same way.")
    return next(iter(examples), None)
