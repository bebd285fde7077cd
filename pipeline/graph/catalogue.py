"""The built-in recipes, and the kinds of stage that recipes can name."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ...stages.catalogue import STAGE_MODULES

if TYPE_CHECKING:
    from ...stages.stage import Stage

FOLDER = Path(__file__).parents[1] / "recipes"
# The stage that reads a trained system lies beside the system's format, which `stages` cannot see.
KINDS = dict(sorted({**STAGE_MODULES, "read_system": "segvox.pipeline.system.read_system"}.items()))


def stage_kind(name: str) -> "type[Stage]":
    from ...stages.stage import stages_in

    (kind,) = stages_in(import_module(KINDS[name])).values()
    return kind


def recipe_names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.yaml"))


def recipe_file(name: str) -> Path:
    return FOLDER / f"{name}.yaml"
