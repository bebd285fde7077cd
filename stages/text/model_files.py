"""A chain's models as a file, for training on another corpus to start from. It holds no pickles."""

import zipfile
from pathlib import Path

import numpy as np

from ...cluster.errors import InputError
from ..formats.output import created
from .lexicon import Lexicon
from .model import ChainModel
from .spelling import Inventory

FORMAT = 1


def write_models(path: Path, model: ChainModel, features_key: str) -> None:
    with created(path) as file:
        about = {"format": np.array(FORMAT), "features": np.array(features_key)}
        np.savez(file, allow_pickle=False, **model.to_arrays(), **about)


def read_models(path: Path) -> tuple[ChainModel, str]:
    """The model, without its lexicon, and the key of the features that it was trained on."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            if arrays["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer segvox. Upgrade this one.")
            model, features_key = ChainModel.from_arrays(arrays, Lexicon()), str(arrays["features"])
        if _is_sound(model):
            return model, features_key
    except (OSError, ValueError, KeyError, TypeError, IndexError, zipfile.BadZipFile):
        pass
    raise InputError(f"{path} holds no chain's models. Write it with `segvox export models`.")


def _is_sound(model: ChainModel) -> bool:
    states, loops, sizes = model.states, model.chain.loops, model.inventory.sizes
    return bool(
        model.inventory.units[:2] == Inventory().units
        and len(sizes) == len(model.inventory.units)
        and min(sizes) > 0
        and loops.shape == (sum(sizes),)
        and states.weights.shape == (len(loops) * model.chain.n_gaussians,)
        and states.midpoints.shape == states.slopes.shape == states.variances.shape
        and len(states.durations) == len(states.weights) == states.n_states
        and all(np.isfinite(values).all() for values in vars(states).values())
        and min(states.variances.min(), states.weights.min()) > 0
        and states.durations.min() >= 0
        and ((loops >= 0) & (loops < 1)).all()
    )
