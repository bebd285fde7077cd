"""An utterance's segments on the best path through a mixture or a chain, and their lines."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from ...kernels.estimation import select
from ...kernels.mixture import BestPath, Mixture
from ...kernels.states import Search, States
from ...stages.hmm.background import ChainBackground
from ...stages.items import Arrays
from ...stages.products import Background, Speech

NO_SECOND_SEGMENT = 10_000.0  # the penalty for one, in a state that has no self-loop


def segmentation(frames: xr.DataArray, path: BestPath, states: States) -> xr.Dataset:
    """Describes each segment, and gives the frames with the lines of their states."""
    owners = np.repeat(np.arange(len(path.states)), path.durations)
    offsets = np.arange(len(owners)) - (path.starts + (path.durations - 1) / 2)[owners]
    emitting = path.states[owners]
    fitted = states.midpoints[emitting] + offsets[:, None] * states.slopes[emitting]
    variables: dict[str, Any] = {
        "state": ("segment", path.states),
        "first_frame": ("segment", path.starts),
        "duration": ("segment", path.durations),
        "frames": frames,
        "fitted": (frames.dims, fitted),
    }
    if "time" in frames.coords:
        times = frames["time"].to_numpy()
        half_shift = np.diff(times).min() / 2 if len(times) > 1 else 0.0
        variables["start"] = "segment", times[path.starts] - half_shift
        variables["end"] = "segment", times[path.starts + path.durations - 1] + half_shift
    return xr.Dataset(variables, {"in_segment": ("frame", owners)})


def by_background(
    frames: xr.DataArray, text: str, background: Background, states: States
) -> xr.Dataset:
    """Segments with a UBM's own states, or with a speaker's version of them."""
    speech = Speech(frames.to_numpy(), np.flatnonzero(frames["starts_stretch"]), text)
    labels = {}
    if isinstance(background, ChainBackground):
        tiers = background.decoder(states, background.search).align(speech)
        path = _within_visits(speech, tiers, background, states)
        for label, tier in (("word", "words"), ("phone", "phones")):
            labels[label] = tiers[tier][np.searchsorted(tiers[f"{tier}_end"], path.starts, "right")]
    else:
        path = Mixture(states, background.search).align(speech.frames, speech.breaks)
    labels["state_name"] = np.array(background.state_names)[path.states]
    named = {label: ("segment", names.astype(object)) for label, names in labels.items()}
    return segmentation(frames, path, states).assign(named)


def _within_visits(
    speech: Speech, tiers: Arrays, background: ChainBackground, states: States
) -> BestPath:
    """Divides each stay in a chain's state into segments, each with its best Gaussian."""
    chain, names = background.model.chain, [*background.model.inventory.state_names]
    rows = chain.by_state(np.arange(states.n_states))

    @cache
    def mixture(state: int) -> Mixture:
        own, loop = select(states, rows[state]), chain.loops[state]
        stay = -np.log(loop) if loop else NO_SECOND_SEGMENT
        search: Search = replace(background.search, paths="viterbi", beam=np.inf)
        search = replace(search, penalty=search.penalty + stay, min_duration_probability=0.0)
        return Mixture(replace(own, weights=own.weights / own.weights.sum()), search)

    durations, emitting, ends = [], [], tiers["states_end"].tolist()
    for name, start, end in zip(tiers["states"].tolist(), [0, *ends], ends, strict=False):
        state, breaks = names.index(name), speech.breaks - start
        path = mixture(state).align(
            speech.frames[start:end], breaks[(breaks > 0) & (breaks < end - start)]
        )
        durations.append(path.durations)
        emitting.append(rows[state][path.states])
    lengths = np.concatenate(durations)
    return BestPath(lengths.cumsum() - lengths, lengths, np.concatenate(emitting), np.nan)
