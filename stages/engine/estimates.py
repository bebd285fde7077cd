"""Rough sizes of results that have not been computed, for a dry run."""

from collections.abc import Iterator
from typing import Any

from ...cluster.keys import tag_of
from ...kernels.frontend import Analysis
from ..frontend.frames import Cepstra
from ..items import Collection, Computation, Stored, computations_in
from ..products import Features

FLOAT = 4  # bytes
RECORD = 100  # bytes: an entry's key, shapes and checksums
USUAL_FEATURES = 40  # in a frame of a plugin's
USUAL_STATES = 256  # for a model whose settings do not give its size
# How many times a chain's states are usually multiplied: by its units, contexts or Gaussians.
GROWTH = {"flat_start": 30, "labelled_start": 30, "triphones": 20, "more_gaussians": 2}


def n_frames(computation: Computation, seconds: float) -> float:
    return seconds * 1000 / _analysis(computation).shift


def stored_bytes(collection: Collection[Any], count: int, seconds: float) -> float:
    """Whatever is stored for a model or a test is taken to be as large as a supervector."""
    if isinstance(collection, Cepstra):
        n_values = n_frames(collection, seconds) * (collection.analysis.cepstra + 2)
        return count * RECORD + n_values * FLOAT
    if isinstance(collection, Features):
        return count * RECORD + n_frames(collection, seconds) * USUAL_FEATURES * FLOAT
    return count * (RECORD + (0 if collection.per_utterance else supervector_bytes(collection)))


def supervector_bytes(computation: Computation) -> float:
    """Follows a model's trainings back to the one that set the number of its states."""
    per_state = 2 * (_analysis(computation).cepstra + 1) * FLOAT  # with deltas
    part, n_states = computation, None
    while part and not n_states:
        own = part.parts
        n_states = own.get("n_states") or own.get("size")
        per_state *= GROWTH.get(tag_of(type(part)), 1)
        if (own.get("max_duration") or 1) > 1:
            per_state *= 2  # for the slopes
        model = own.get("trained")
        part = model.training if isinstance(model, Stored) else next(computations_in(own), None)
    return per_state * (n_states or USUAL_STATES)


def _analysis(computation: Computation) -> Analysis:
    found = (part.analysis for part in computation.all_parts if isinstance(part, Cepstra))
    return next(found, None) or Analysis()


def decodes(computation: Computation) -> bool:
    """Whether it reads frames to fit or to apply a model, as opposed to reading stored results."""
    near = [computation, *_unkept_in(computation)]
    has_model = any("trained" in each.parts or "size" in each.parts for each in near)
    read = (*near, *kept_sources(computation))
    return has_model and any(isinstance(each, Features) for each in read)


def kept_sources(computation: Computation) -> list[Collection[Any]]:
    """The kept collections that it reads, but not those from which they are made."""
    near = (computation, *_unkept_in(computation))
    parts = (part for each in near for part in computations_in(each.parts))
    return [*{p.key: p for p in parts if isinstance(p, Collection) and p.is_stored}.values()]


def _unkept_in(computation: Computation) -> Iterator[Computation]:
    for part in computations_in(computation.parts):
        if not (isinstance(part, Collection) and part.is_stored):
            yield part
            yield from _unkept_in(part)
