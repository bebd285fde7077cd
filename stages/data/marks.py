"""Marks of speech that a corpus brings with it, as `speech.rttm` or Kaldi's `vad.scp`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

import numpy as np

from ...cluster.errors import InputError
from ...kernels.vad.masks import stretches_of
from ..audio.recording import OVERSHOOT_SECONDS
from ..corpus.locations import is_file
from ..formats import kaldi
from ..formats.ready_made import KALDI_SHIFT, KALDI_WINDOW
from .rttm import Turn, read_rttm
from .utterances import Stretches, Utterance, as_stretches

RTTM, VAD_SCP = "speech.rttm", "vad.scp"


def read_marks(
    folder: str, utterances: Sequence[Utterance], speakers: Mapping[str, str]
) -> dict[str, Stretches]:
    """Returns the speech of each marked utterance, by its name. `speakers` says whose it is."""
    present = [name for name in (RTTM, VAD_SCP) if is_file(f"{folder}/{name}")]
    if not present:
        return {}
    if len(present) > 1:
        raise InputError(f"{folder} has both {RTTM} and {VAD_SCP}. Remove the one not meant.")
    path = f"{folder}/{present[0]}"
    if present == [RTTM]:
        marks = dict(_from_rttm(path, utterances, speakers))
    else:
        marks = dict(_from_kaldi(path, utterances))
    if not marks:
        raise InputError(
            f"{path} marks none of the corpus's utterances. Its ids must be those of "
            f"utterances.tsv, such as {utterances[0].name}."
        )
    return marks


def _from_rttm(
    path: str, utterances: Sequence[Utterance], speakers: Mapping[str, str]
) -> Iterator[tuple[str, Stretches]]:
    """Yields each utterance's speech. A line names an utterance, or its file without the suffix."""
    turns = read_rttm(path)
    files_named = Counter(PurePath(file).stem for file in {each.path for each in utterances})
    for utterance in utterances:
        stem = PurePath(utterance.path).stem
        if own := turns.get(utterance.name) or turns.get(stem):
            if utterance.name not in turns and files_named[stem] > 1:
                raise InputError(
                    f"{path} has turns of {stem}, which is the name of several files, such as "
                    f"{utterance.path}. Name the utterances in it instead."
                )
            own = _own_turns(own, utterance, speakers[utterance.name], is_of_file=stem in turns)
            yield utterance.name, _within(own, utterance)


def _own_turns(
    turns: list[Turn], utterance: Utterance, speaker: str, *, is_of_file: bool
) -> list[Turn]:
    """Returns the turns that name the speaker, or else those on the utterance's channel."""
    if own := [turn for turn in turns if turn.speaker == speaker]:
        return own
    if utterance.n_channels > 1 and (is_of_file or len({turn.channel for turn in turns}) > 1):
        return [turn for turn in turns if turn.channel == utterance.channel]
    return turns


def _within(turns: Sequence[Turn], utterance: Utterance) -> Stretches:
    """Cuts the turns to the utterance, counts them from its start, and joins overlaps."""
    times = np.array(sorted((turn.start, turn.end) for turn in turns)).reshape(-1, 2)
    joined: list[list[float]] = []
    for start, end in (times - (utterance.start or 0.0)).clip(0, utterance.seconds).tolist():
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        elif start < end:
            joined.append([start, end])
    return as_stretches(np.array(joined))


def _from_kaldi(path: str, utterances: Sequence[Utterance]) -> Iterator[tuple[str, Stretches]]:
    places = kaldi.read_scp(path)
    for utterance in utterances:
        if place := places.get(utterance.name):
            decisions = kaldi.read_array(place)
            seconds = decisions.size * KALDI_SHIFT
            if decisions.ndim != 1 or not np.isin(decisions, (0, 1)).all():
                raise InputError(
                    f"{path}: the entry of {utterance.name} is no vector of zeros and ones. "
                    "Give the list that Kaldi's compute-vad writes."
                )
            if utterance.seconds and abs(seconds - utterance.seconds) > OVERSHOOT_SECONDS:
                raise InputError(
                    f"{path} marks {seconds:g} s of {utterance.name}, which lasts "
                    f"{utterance.seconds:g} s. Give a decision for every 10 ms of the utterance."
                )
            stretches = stretches_of(decisions > 0, KALDI_SHIFT, KALDI_WINDOW)
            yield utterance.name, as_stretches(stretches)
