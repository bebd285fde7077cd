"""Another toolkit's features in place of audio."""

from typing import Literal

import numpy as np
from pydantic import Field

from ...cluster.errors import InputError, UnusableError
from ...kernels.frontend import PostProcessing
from ...kernels.frontend.shaping import LARGEST_FEATURE
from ..formats.ready_made import read_frames
from ..items import Arrays, Collection, Item
from ..products import Features
from ..stage import Stage
from ..work import Work
from .frames import Frames
from .sizes import common_size


class ReadyMade(Collection[Arrays], tag="ready_made"):
    kept = True
    per_utterance = True

    energy_column: int | None

    def compute(self, item: Item) -> Arrays:
        utterance = item.utterance
        if utterance.effect:
            raise InputError("ready-made features cannot be cut or degraded as audio is")
        frames, step = read_frames(utterance.path)
        first, last = (time and round(time / step) for time in (utterance.start, utterance.end))
        frames = frames[first:last]
        if not (np.abs(frames) < LARGEST_FEATURE).all():
            raise UnusableError(f"some of its features are beyond {LARGEST_FEATURE:g}")
        if self.energy_column is None or not len(frames):
            return {"cepstra": frames}
        if self.energy_column > frames.shape[1]:
            raise InputError(
                f"energy_column is {self.energy_column}, and {utterance.path} has "
                f"{frames.shape[1]} columns"
            )
        return {"cepstra": frames, "energy": frames[:, self.energy_column - 1].copy()}


class ReadFeaturesStage(Stage):
    """Reads frames from the corpus's paths: HTK files, or places in Kaldi archives."""

    deltas: bool = False
    """Whether to add the deltas, which are each column's slope over ±2 frames."""
    accelerations: bool = False
    """Whether to add the accelerations (delta-deltas), which are the deltas' slopes."""
    normalise: Literal["none", "mean", "variance", "warp"] = "none"
    """Features get mean normalisation (CMN, `mean`), mean and variance normalisation (CMVN,
    `variance`), feature warping (`warp`) or `none`."""
    span: int | None = Field(None, ge=2, le=100_000)
    """The number of frames in the sliding window of normalisation (CMVN). By default, it is the
    whole utterance, or 300 frames for feature warping."""
    energy_column: int | None = Field(None, ge=1)
    """The column, counted from 1, that holds the natural log of each frame's energy, as in Kaldi's
    MFCCs. It is used to drop silence (VAD). By default, every frame is speech."""

    def run(self, work: Work) -> Features:
        speech = "none" if self.energy_column is None else "both"
        shaping = PostProcessing(speech=speech, **self.model_dump(exclude={"energy_column"}))
        frames = Frames(ReadyMade(self.energy_column), shaping)
        common_size(work, frames, work.data.utterances)
        return frames
