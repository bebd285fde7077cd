"""Work on arrays in memory, so that models of plain arrays are made by the stages themselves."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ...cluster.errors import InputError
from ...kernels.frontend.shaping import LARGEST_FEATURE
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs, Utterance
from ...stages.engine.dealing import in_blocks
from ...stages.engine.memory_work import Memory, MemoryCache, MemoryWork
from ...stages.items import Arrays, Item, Stored, Sum, Training, add_up
from ...stages.products import Features, Speech

GIVEN = Features()  # stands for the caller's arrays, which are in memory from the start
FRAMES_A_SECOND = 100  # by which k-means sizes its sample, and sums their blocks


class ArrayWork(MemoryWork):
    """Its background is the given utterances, which are named after their `role`."""

    def __init__(self, utterances: Sequence[Speech], role: str) -> None:
        self.memory: Memory = {}
        members = []
        for number, speech in enumerate(utterances):
            name, seconds = f"{role} {number}", len(speech.frames) / FRAMES_A_SECOND
            members.append(Utterance(name, name, name, seconds=seconds))
            self.memory[GIVEN.key, (name,)] = speech
        self.group: Group = tuple(members)
        memories = {each.name: self.memory for each in members}
        super().__init__(Dataset({role: self.group}, Pairs.every([], [])), memories)

    @property
    def item(self) -> Item:
        return Item(MemoryCache(self.memories), self.group)

    def keep(self, training: Training) -> Stored:
        return in_memory(training.key, training.train(self))

    def total(self, summand: Sum, groups: Sequence[Group], *, one_block: bool = False) -> Arrays:
        cache = MemoryCache(self.memories)
        blocks = [groups] if one_block else in_blocks(groups, map(summand.weight, groups))
        return add_up(summand.compute([Item(cache, group) for group in own]) for own in blocks)


def in_memory(key: str, arrays: Arrays) -> Stored:
    return Stored(key, partial(dict, arrays))


def as_utterances(given: Any, n_features: int | None = None) -> list[Speech]:
    """Checks one array (T, D), or several. All have `n_features`, or else as many as the first."""
    is_one = getattr(given, "ndim", 3) < 3
    arrays = [given] if is_one else [*given]
    if arrays and not is_one and np.ndim(arrays[0]) == 1:  # the rows of one, as a list
        arrays = [arrays]
    if not arrays:
        raise InputError("X holds no utterance. Give an array (frames, features), or a list.")
    utterances = []
    for number, array in enumerate(arrays):
        name = "X" if len(arrays) == 1 else f"X[{number}]"
        utterances.append(speech := _as_speech(array, name))
        n_features = n_features or speech.frames.shape[1]
        if speech.frames.shape[1] != n_features:
            raise InputError(
                f"{name} has {speech.frames.shape[1]} features, and {n_features} are due. "
                "Give each frame a row, and make all the features in the same way."
            )
    return utterances


def _as_speech(array: Any, name: str) -> Speech:
    breaks = np.zeros(1, int)
    if isinstance(array, xr.DataArray) and "starts_stretch" in array.coords:
        array = array.transpose("frame", ...).compute()
        breaks = np.flatnonzero(array["starts_stretch"])
    frames = np.asarray(array)
    if frames.ndim != 2 or not frames.size or frames.dtype.kind not in "fiu":
        raise InputError(
            f"{name} is {frames.dtype} of shape {frames.shape}. "
            "Give numbers of the shape (frames, features)."
        )
    if len(bad := np.flatnonzero(~(np.abs(frames) < LARGEST_FEATURE).all(axis=1))):
        raise InputError(f"frame {bad[0]} of {name} is NaN, infinite or huge. Mend or drop it.")
    return Speech(np.ascontiguousarray(frames, np.float32), breaks, "")
