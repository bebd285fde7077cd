"""A chain's models as a file, for training on another corpus to start from. It holds no pickles."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...cluster.errors import InputError
from ...kernels.mixture.checks import check_states
from ..formats.output import created
from ..frontend.frames import Cepstra, Frames
from ..products import Features
from .graphs import Inventory
from .lexicon import Lexicon
from .model import ChainModel

FORMAT = 1


class FrontEnd(NamedTuple):
    """The features that models were trained on."""

    key: str
    settings: dict[str, Any]  # those that change a frame's values; empty if they are not known

    @classmethod
    def of(cls, features: Features) -> "FrontEnd":
        """Of a plugin's features, the settings are those of the frames that it starts from."""
        for part in features.all_parts:
            if isinstance(part, Frames) and isinstance(part.cepstra, Cepstra):
                return cls(features.key, _settings(part, part.cepstra))
        return cls(features.key, {})


def _settings(frames: Frames, cepstra: Cepstra) -> dict[str, Any]:
    analysis = cepstra.analysis
    settings = asdict(analysis) | asdict(frames.shaping)
    if analysis.kind == "lpcc":
        settings["order"] = analysis.prediction_order
        unused = "filters", "low", "high", "spectrum"
    else:
        settings["high"], unused = analysis.band[1], ("order",)
    # The rule for speech chooses frames, and each corpus may need its own.
    return {name: value for name, value in settings.items() if name not in (*unused, "speech")}


def write_models(path: Path, model: ChainModel, features: Features) -> None:
    key, settings = FrontEnd.of(features)
    about = {"format": FORMAT, "features": key, "settings": json.dumps(settings)}
    with created(path) as file:
        np.savez(file, allow_pickle=False, **model.to_arrays(), **about)


def read_models(path: Path) -> tuple[ChainModel, FrontEnd]:
    """The model, without its lexicon, and the features that it was trained on."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            if arrays["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer segvox. Upgrade this one.")
            model = ChainModel.from_arrays(arrays, Lexicon())
            settings = dict(json.loads(str(arrays.get("settings", "{}"))))
            front_end = FrontEnd(str(arrays["features"]), settings)
        check_states(model.states)
        if _is_sound(model):
            return model, front_end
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
        and states.weights.min() > 0
        and ((loops >= 0) & (loops < 1)).all()
    )
