"""The speech detector (VAD) as a stored result: the stretches of speech in each utterance."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from ...kernels.vad.detection import RATE, detect_speech
from ...kernels.vad.network import Network
from ..data.utterances import Group, as_stretches, as_times, singly
from ..items import Arrays, Collection, Computation, Item, unusable_if
from ..work import Work


class DetectedSpeech(Collection[Arrays], tag="detected_speech"):
    """The array "stretches" (N, 2) has their starts and ends, in seconds from the utterance's."""

    kept = True
    per_utterance = True

    network: Network

    def compute(self, item: Item) -> Arrays:
        utterance = item.utterance
        if utterance.speech is not None:
            return {"stretches": as_times(utterance.speech)}
        chunks, channel, n_channels = item.cache.audio_of(utterance).all_channels(RATE)
        with unusable_if(ValueError):
            return {"stretches": detect_speech(chunks, self.network, channel, n_channels)}


@cache
def shipped_network() -> Network:
    """The one that `benchmarks/vad/train.py` trained."""
    with np.load(Path(__file__).with_name("network.npz")) as arrays:
        return Network(**arrays)


def shipped_detector() -> DetectedSpeech:
    """Made anew, since it keeps its key, which differs while a run of other source is reopened."""
    return DetectedSpeech(shipped_network())


def detector_of(reader: Computation) -> DetectedSpeech | None:
    return next((part for part in reader.all_parts if isinstance(part, DetectedSpeech)), None)


def with_speech_marked(groups: Sequence[Group], reader: Computation, work: Work) -> list[Group]:
    """The groups with each utterance's `speech` filled in, if `reader` uses the detector.

    Parts and copies then take their speech from the whole recording, where there is more to judge
    by, and where the other side of a call is at hand.
    """
    if (detector := detector_of(reader)) is None:
        return [*groups]
    utterances = [each for group in groups for each in group]
    marked = {
        each.name: each._replace(speech=as_stretches(found["stretches"]))
        for each, found in zip(utterances, work.values(detector, singly(utterances)), strict=True)
        if found
    }
    return [tuple(marked.get(each.name, each) for each in group) for group in groups]
