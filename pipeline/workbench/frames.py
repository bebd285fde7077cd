"""The frames that models saw, end to end along one dimension, with their utterances and times."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core.indexing import IndexSelResult
from xarray.indexes import CoordinateTransform, CoordinateTransformIndex

from ...stages.data.utterances import Group, singly
from ...stages.frontend.frames import Cepstra, Frames, Lengths
from ...stages.items import Arrays, Collection, Item, computations_in
from ...stages.products import Features
from ..running.reopening import FinishedRun
from .finding import StageProduct
from .lazy import joined_lazily

COUNTED_AT_ONCE = 256  # utterances


def frames_of(made: StageProduct[Features]) -> xr.DataArray:
    """Gives the frames of all usable utterances, in the order of their ids."""
    groups, features = singly(made.run.utterances), made.product
    with made.run.as_run():
        counts = _counts(made, groups)
    groups, counts = [groups[at] for at in np.flatnonzero(counts)], counts[counts > 0]
    arrays = joined_lazily(made, partial(frame_rows, features), groups, counts)
    owners = FrameOwners(pd.Index([group[0].name for group in groups], dtype=object), counts)
    frames = labelled_frames(arrays, features, made.stage)
    return frames.assign_coords(xr.Coordinates.from_xindex(UtteranceIndex(owners)))


def frame_rows(features: Features, item: Item) -> Arrays:
    """Gives one utterance's frames, and their coordinates."""
    frames, breaks, _ = item[features]
    starts = np.zeros(len(frames), bool)
    starts[0] = True
    if breaks is not None:
        starts |= np.isin(np.arange(len(frames)), breaks)
    times = _times(features, item, len(frames)) + (item.utterance.start or 0.0)
    return {"frames": frames, "time": times, "starts_stretch": starts}


def labelled_frames(arrays: Any, features: Features, stage: str) -> xr.DataArray:
    coordinates = {
        "time": ("frame", arrays["time"], {"units": "s"}),
        "starts_stretch": ("frame", arrays["starts_stretch"]),
        "feature": feature_names(features, arrays["frames"].shape[1]),
    }
    return xr.DataArray(arrays["frames"], coordinates, ("frame", "feature"), stage)


def feature_names(features: Features, n_features: int) -> np.ndarray:
    """Names cepstra c1, their deltas dc1 and so on. Other features are numbered from 0."""
    if not (isinstance(features, Frames) and isinstance(features.cepstra, Cepstra)):
        return np.arange(n_features)
    shaping = features.shaping
    level = [] if shaping.level == "none" else [shaping.level]
    statics = [*level, *(f"c{number + 1}" for number in range(n_features))]
    statics = statics[: n_features // sum(shaping.orders)]
    prefixes = ["d" * order for order, is_held in enumerate(shaping.orders) if is_held]
    return np.array([prefix + name for prefix in prefixes for name in statics], object)


def _times(features: Features, item: Item, n_frames: int) -> np.ndarray:
    """Gives each frame's middle in seconds from the utterance's start, or NaN if it is unknown."""
    if (times := features.times(item)) is not None:
        return np.asarray(times, float)
    if isinstance(features, Frames):
        shift, window = features.timing
        own = np.arange(n_frames) if features.shaping.keep_silence else features.speech_frames(item)
        return own * shift + window / 2
    for source in computations_in(features.parts):
        if isinstance(source, Features) and len(item[source].frames) == n_frames:
            return _times(source, item, n_frames)
    return np.full(n_frames, np.nan)


def _counts(made: StageProduct[Features], groups: Sequence[Group]) -> np.ndarray:
    """Counts each utterance's frames, or 0 if it is unusable, reading as little as it can."""
    run, features = made.run, made.product
    if features.is_stored:
        counts = _stored_lengths(run, features, "frames", groups)
    elif isinstance(features, Frames):
        counts = _stored_counts(run, features.lengths, groups)
        if features.shaping.keep_silence:  # for which `Lengths` counts only the speech
            whole = _stored_lengths(run, features.cepstra, "cepstra", groups)
            counts = np.where(counts > 0, whole, counts)
    else:
        counts = np.full(len(groups), -1)
    unknown = np.flatnonzero(counts < 0)
    for first in range(0, len(unknown), COUNTED_AT_ONCE):
        some = unknown[first : first + COUNTED_AT_ONCE]
        read = made.reader(lambda item: len(item[features].frames), [groups[at] for at in some])
        counts[some] = [count or 0 for count in read()]
    return counts


def _stored_lengths(
    run: FinishedRun, collection: Collection[Any], name: str, groups: Sequence[Group]
) -> np.ndarray:
    """Gives the rows of each group's array, without reading it, or -1 if it is not stored."""
    listing = run.runner.index[collection.key]
    with run.runner.index.store.reader() as reader:
        entries = (listing.get(collection.key_for(group)) for group in groups)
        return np.array([(reader.shape(e, name) or [0])[0] if e else -1 for e in entries])


def _stored_counts(run: FinishedRun, lengths: Lengths, groups: Sequence[Group]) -> np.ndarray:
    listing = run.runner.index[lengths.key]
    with run.runner.index.store.reader() as reader:
        entries = (listing.get(lengths.key_for(group)) for group in groups)
        return np.array([int(reader.read(e).get("frames", 0)) if e else -1 for e in entries])


class FrameOwners(CoordinateTransform):
    """The utterance of each frame, worked out from the utterances' lengths and never held."""

    def __init__(self, names: pd.Index, counts: np.ndarray) -> None:
        self.names, self.bounds = names, np.concatenate([[0], np.cumsum(counts)])
        super().__init__(["utterance"], {"frame": int(self.bounds[-1])}, np.dtype(object))

    def forward(self, dim_positions: dict[str, Any]) -> dict[Hashable, Any]:
        owners = np.searchsorted(self.bounds, dim_positions[self.dims[0]], "right") - 1
        return {self.coord_names[0]: np.asarray(self.names.to_numpy()[owners], object)}

    def equals(self, other: CoordinateTransform, **options: Any) -> bool:
        return (
            isinstance(other, FrameOwners)
            and self.names.equals(other.names)
            and np.array_equal(self.bounds, other.bounds)
        )

    def frames_of(self, utterance: str) -> slice:
        if utterance not in self.names:
            raise KeyError(f"the run has no frames of an utterance {utterance!r}")
        at: Any = self.names.get_loc(utterance)
        return slice(int(self.bounds[at]), int(self.bounds[at + 1]))


class UtteranceIndex(CoordinateTransformIndex):
    """Selects all the frames of one utterance, or of several."""

    transform: FrameOwners  # pyright: ignore[reportIncompatibleVariableOverride]

    def sel(
        self, labels: dict[Any, Any], method: Any = None, tolerance: Any = None
    ) -> IndexSelResult:
        ((_, wanted),), (dimension,) = labels.items(), self.transform.dims
        spans = [*map(self.transform.frames_of, np.ravel(wanted).tolist())]
        if len(spans) == 1:
            return IndexSelResult({dimension: spans[0]})
        frames = [np.arange(span.start, span.stop) for span in spans]
        return IndexSelResult({dimension: np.concatenate([np.zeros(0, int), *frames])})
