"""What each kind of stage made, as labelled arrays."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from ...cluster.errors import InputError, suggestion
from ...cluster.keys import found_in
from ...cluster.storage.packs import Dimensions
from ...stages.data.utterances import Group
from ...stages.hmm.background import ChainBackground
from ...stages.items import Arrays, Collection, Computation, Item, Stored
from ...stages.products import DIMENSIONS, Background, Vectors, arrays_of
from ...stages.ubm.adaptation import BaumWelchStats, SpeakerModels
from ..running.reopening import FinishedRun
from .exporting import aligned_tiers
from .finding import StageProduct
from .frames import feature_names
from .lazy import joined_lazily

Side = Literal["utterance", "model", "test"]


def groups_by(run: FinishedRun, side: Side) -> dict[str, Group]:
    """Gives the run's utterances, models or tests by their ids."""
    data = run.runner.data
    if side == "utterance":
        return {each.name: (each,) for each in run.utterances}
    if side == "model":
        return dict(zip(run.corpus.models, data.trials.models, strict=True))
    if side == "test":
        return dict(zip(run.corpus.tests, data.trials.tests, strict=True))
    raise InputError(f"`by` is {side!r}. {suggestion(side, ['utterance', 'model', 'test'])}")


def background_dataset(background: Background) -> xr.Dataset:
    trained = background.trained.arrays
    arrays = {**arrays_of(background.states), "usage": trained["usage"], "curve": trained["curve"]}
    return _with_state_labels(_dataset(arrays), background)


def speakers_dataset(made: StageProduct[SpeakerModels]) -> xr.Dataset:
    models = _stacked(made, partial(_speaker_states, made.product), "model")
    return _with_state_labels(models, made.product.background)


def statistics_dataset(made: StageProduct[BaumWelchStats], side: Side) -> xr.Dataset:
    found = _with_state_labels(results_dataset(made, side), made.product.background)
    return found.assign(occupancy=(found.segments * found.duration).sum("duration", skipna=False))


def vectors_array(made: StageProduct[Vectors], side: Side) -> xr.DataArray:
    return results_dataset(made, side)["vector"].rename(made.stage)


def results_dataset(made: StageProduct[Any], side: Side) -> xr.Dataset:
    """Gives any collection whose results are dicts of arrays, alike in shape."""
    return _stacked(made, partial(_stored_form, made.product), side)


def alignments_dataset(made: StageProduct[ChainBackground]) -> xr.Dataset:
    """Gives the words, phones and states of every utterance, in seconds from its file's start."""
    rows = [
        (utterance, tier, each.name, each.start, each.end)
        for utterance, tiers in aligned_tiers(made)
        for tier, intervals in tiers.items()
        for each in intervals
    ]
    table = pd.DataFrame(rows, columns=["utterance", "tier", "label", "start", "end"])
    columns = {name: ("interval", column.to_numpy()) for name, column in table.items()}
    return xr.Dataset(columns).set_coords(["utterance", "tier"])


def trained_dataset(product: Computation) -> xr.Dataset | None:
    """Gives the arrays of the first trained result among a product's parts, if there is one."""
    trained = (each for part in product.all_parts for each in found_in(part.parts, Stored))
    if (found := next(trained, None)) is None:
        return None
    # The store's names for axes are those of states: a fusion's `weights` are not by state.
    return _dataset(found.arrays, names=DIMENSIONS if "midpoints" in found.arrays else {})


def _speaker_states(speakers: SpeakerModels, item: Item) -> Arrays:
    return arrays_of(speakers.states(item[speakers]))


def _stored_form(collection: Collection[Any], item: Item) -> Arrays:
    return collection.to_arrays(item[collection])


def _as_one_row(arrays_for: Callable[[Item], Arrays], item: Item) -> Arrays:
    return {name: np.asarray(values)[None] for name, values in arrays_for(item).items()}


def _stacked(
    made: StageProduct[Any], arrays_for: Callable[[Item], Arrays], side: Side
) -> xr.Dataset:
    groups, rows = groups_by(made.run, side), partial(_as_one_row, arrays_for)
    arrays = joined_lazily(made, rows, [*groups.values()], np.ones(len(groups), int))
    return _dataset(arrays, side).assign_coords({side: np.array([*groups], object)})


def _dataset(arrays: Mapping[str, Any], *outer: str, names: Dimensions = DIMENSIONS) -> xr.Dataset:
    """Names the axes as the store does. Arrays share one only if they agree on its size."""
    variables, sizes = {}, {}
    for name, values in arrays.items():
        shape = np.shape(values)[len(outer) :]
        axes = names.get(name, ())
        if len(axes) != len(shape) or any(
            sizes.setdefault(axis, size) != size for axis, size in zip(axes, shape, strict=True)
        ):
            axes = [f"{name}_{axis}" for axis in range(len(shape))]
        variables[name] = (*outer, *axes), values
    return xr.Dataset(variables)


def _with_state_labels(dataset: xr.Dataset, background: Background) -> xr.Dataset:
    states = background.states
    return dataset.assign_coords(
        state=np.arange(states.n_states),
        state_name=("state", np.array(background.state_names, object)),
        feature=feature_names(background.features, states.n_features),
        duration=np.arange(1, states.max_duration + 1),
    )
