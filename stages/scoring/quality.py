"""Measures of a model's or a test's audio: how much speech it has, and what kind."""

from itertools import chain
from typing import Any, Self

import numpy as np

from ...kernels.bandwidth import upper_edge
from ..formats.ready_made import KALDI_SHIFT
from ..frontend.frames import Cepstra, Frames
from ..items import Arrays, Collection, Computation, Item
from ..products import Features
from ..ubm.adaptation import BaumWelchStats

MEASURED_SECONDS = 30  # of each utterance, for its bandwidth


class SpeechSeconds(Collection[Arrays], tag="speech_seconds"):
    """The "seconds" of speech, by one rule for all systems, whether they keep pauses or not."""

    kept = True

    features: Features

    @classmethod
    def of(cls, reader: Computation) -> Self | None:
        """The measure for a system, unless it reads no frames."""
        features = [each for each in reader.all_parts if isinstance(each, Features)]
        frames = [each for each in features if isinstance(each, Frames)]
        return cls((frames or features)[0]) if features else None

    def compute(self, item: Item) -> Arrays:
        return {"seconds": np.array(sum(item.each(self._seconds)))}

    def _seconds(self, item: Item) -> float:
        if not isinstance(self.features, Frames):
            return len(item[self.features].frames) * KALDI_SHIFT
        self.features.count_speech(item)  # which refuses what has no speech
        return len(self.features.speech_frames(item, "both")) * self.features.timing[0]


class Bandwidth(Collection[float], tag="bandwidth"):
    """The highest frequency that the audio holds, in Hz, when it is read at this rate."""

    rate: int

    def compute(self, item: Item) -> float:
        return upper_edge([*chain.from_iterable(item.each(self._beginning))], self.rate)

    def _beginning(self, item: Item) -> list[np.ndarray]:
        chunks, n_wanted = [], MEASURED_SECONDS * self.rate
        for chunk in item.utterance.chunks(self.rate):
            chunks.append(chunk[:n_wanted])
            if (n_wanted := n_wanted - len(chunk)) <= 0:
                break
        return chunks


class BackgroundFit(Collection[float], tag="background_fit"):
    """The log likelihood of a frame under the background model. Noise and echo lower it."""

    statistics: Collection[Any]
    features: Features

    def compute(self, item: Item) -> float:
        n_frames = sum(len(speech.frames) for speech in item.values(self.features))
        return float(item[self.statistics]["log_likelihood"]) / n_frames


def quality_measures(reader: Computation) -> dict[str, Collection[float]]:
    """Those that a system allows: "band" if it reads audio, and "fit" if it has a background."""
    measures: dict[str, Collection[float]] = {}
    if rates := [each.analysis.rate for each in reader.all_parts if isinstance(each, Cepstra)]:
        measures["band"] = Bandwidth(max(rates))
    if found := [each for each in reader.all_parts if isinstance(each, BaumWelchStats)]:
        measures["fit"] = BackgroundFit(found[0], found[0].background.features)
    return measures
