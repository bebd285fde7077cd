"""Guessing the size of results that have not been computed, for a dry run."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...cluster.keys import tag_of
from ..frontend.frames import Cepstra, Frames
from ..items import Collection, Computation, Stored, computations_in
from ..products import Features, Vectors
from ..ubm.adaptation import BaumWelchStats, SpeakerModels

FLOAT = 4  # bytes
RECORD = 100  # bytes: an entry's key, shapes and checksums
# How many times a chain's states are usually multiplied: by its units, contexts or Gaussians.
GROWTH = {"flat_start": 30, "labelled_start": 30, "triphones": 20, "more_gaussians": 2}


class Extent(NamedTuple):
    """The sizes that a computation works with."""

    frame_rate: float = 100.0
    features: int = 40
    states: int = 1
    max_duration: int = 1


def extent_of(computation: Computation, planned: Mapping[str, Extent]) -> Extent:
    """That of its model or else of its input, but for the sizes that it sets itself.

    `planned` has those of the models that are not trained yet, by key.
    """
    if isinstance(computation, Frames) and isinstance(computation.cepstra, Cepstra):
        analysis = computation.cepstra.analysis
        return Extent(1000 / analysis.shift, computation.shaping.n_features(analysis.cepstra + 1))
    source = next(computations_in(computation.parts), None)
    extent = extent_of(source, planned) if source else Extent()
    if isinstance(trained := computation.parts.get("trained"), Stored):
        if trained.key in planned:
            return planned[trained.key]
        states, max_duration = trained.arrays["durations"].shape
        extent = extent._replace(states=states, max_duration=max_duration)
    own, growth = computation.parts, GROWTH.get(tag_of(type(computation)), 1)
    return extent._replace(
        states=growth * (own.get("n_states") or own.get("size") or extent.states),
        max_duration=own.get("max_duration") or extent.max_duration,
    )


def stored_bytes(collection: Collection[Any], extent: Extent, count: int, seconds: float) -> float:
    """For so many entries, made from so much audio."""
    is_segmental, layer = extent.max_duration > 1, extent.states * extent.features * FLOAT
    match collection:
        case Cepstra(analysis=analysis):
            return count * RECORD + seconds * 1000 / analysis.shift * (analysis.cepstra + 2) * FLOAT
        case BaumWelchStats(squares=squares):
            usage = extent.states * extent.max_duration * FLOAT
            each = usage + layer * (1 + is_segmental + squares)
        case SpeakerModels(update=update):
            layers = (
                {"midpoints", "variances", "slopes"} if is_segmental else {"midpoints", "variances"}
            )
            each = layer * len(update & layers)
        case Vectors():
            each = layer * (1 + is_segmental)
        case _:
            each = layer if "size" in collection.parts else 0
    return count * (RECORD + each)


def model_bytes(extent: Extent) -> float:
    return extent.states * (3 * extent.features + 2 * extent.max_duration) * 2 * FLOAT


def decodes(computation: Computation) -> bool:
    """Whether it reads frames to fit or to apply a model, as opposed to reading stored results."""
    near = [computation, *_unkept_in(computation)]
    has_model = any("trained" in each.parts or "size" in each.parts for each in near)
    return has_model and any(isinstance(each, Features) for each in near)


def kept_sources(computation: Computation) -> list[Collection[Any]]:
    """The kept collections that it reads, but not those from which they are made."""
    near = (computation, *_unkept_in(computation))
    parts = (part for each in near for part in computations_in(each.parts))
    return [*{p.key: p for p in parts if isinstance(p, Collection) and p.kept}.values()]


def _unkept_in(computation: Computation) -> Iterator[Computation]:
    for part in computations_in(computation.parts):
        if not (isinstance(part, Collection) and part.kept):
            yield part
            yield from _unkept_in(part)
