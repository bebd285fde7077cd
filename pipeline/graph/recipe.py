"""A recipe as written, with `--set` applied: named stages, and where each setting came from."""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from ...cluster.errors import InputError, suggestion
from .catalogue import recipe_file, recipe_names
from .documents import LARGEST_DOCUMENT, KeyPath, parse

# `versions` stands in the recipe that a run saves, which can so be run again.
KEYS = ("description", "extends", "stages", "result", "costs", "split_by", "bad_files", "versions")
DEFAULTS = {"costs": "sre08", "bad_files": "stop"}
STAGE_NAME = re.compile(r"\w[\w-]{0,39}")


@dataclass
class Recipe:
    source: str
    options: dict[str, Any] = field(default_factory=dict)  # all but the stages
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    origins: dict[KeyPath, str] = field(default_factory=dict)
    folders: dict[str, dict[str, Path]] = field(default_factory=dict)  # that paths start from

    def fail(self, place: KeyPath, message: str) -> NoReturn:
        """Refuses the recipe, naming the line or the --set that gave the value at `place`."""
        while place and place not in self.origins:
            place = place[:-1]
        raise InputError(f"{self.origins.get(place, self.source)}: {message}")

    def drop_old_settings(self, stage: str, inputs: Container[str]) -> None:
        """Where --set changed a stage's `do`, drops its old settings but for these inputs."""

        def is_assigned(setting: str) -> bool:
            return self.origins.get(("stages", stage, setting), "").startswith("--set ")

        if is_assigned("do"):
            settings = self.stages[stage].items()
            self.stages[stage] = {k: v for k, v in settings if k in inputs or is_assigned(k)}

    @contextmanager
    def blaming(self, place: KeyPath, prefix: str = "") -> Iterator[None]:
        """Says where in the recipe the cause of a refusal stands."""
        try:
            yield
        except InputError as error:
            self.fail(place, f"{prefix}{error}")


def read_recipe(name_or_path: str | Path, assignments: Sequence[str] = ()) -> Recipe:
    """Reads a file or a built-in recipe. A trained system's folder is a recipe of one stage."""
    recipe = Recipe(str(name_or_path))
    if (path := _find(str(name_or_path))).is_dir():
        _merge(recipe, "system", {"do": "read_system", "system": str(path)}, Path())
    else:
        _read_into(recipe, path)
    for assignment in assignments:
        _assign(recipe, assignment)
    if not recipe.stages:
        recipe.fail((), "it has no `stages`. `segvox recipes sgmm` prints a recipe to start from.")
    _settle_options(recipe)
    return recipe


def _settle_options(recipe: Recipe) -> None:
    """Fills in the defaults, and leaves `split_by` a list and the others text."""
    options = recipe.options
    for key, default in DEFAULTS.items():
        options[key] = options.get(key) or default
    for key in ("description", "result", "costs", "bad_files"):
        if not isinstance(options.get(key), str | None):
            recipe.fail((key,), f"`{key}` is plain text. Leave the brackets out, or quote it.")
    options["bad_files"] = options["bad_files"].lower()
    if options["bad_files"] not in ("stop", "skip"):
        recipe.fail(("bad_files",), "`bad_files` is either stop or skip.")
    if (columns := options.get("split_by")) is not None:
        options["split_by"] = columns if isinstance(columns, list) else [columns]
        if not all(isinstance(column, str) for column in options["split_by"]):
            recipe.fail(("split_by",), "`split_by` lists columns, such as [sex, handset].")


def _find(name: str) -> Path:
    if name in recipe_names():
        return recipe_file(name)
    if not Path(name).exists():
        hint = suggestion(name, recipe_names())
        raise InputError(f"{name} is neither a file nor a built-in recipe. {hint}")
    return Path(name)


def _read_into(recipe: Recipe, path: Path) -> None:
    with path.open("rb") as file:
        content, lines = parse(file.read(LARGEST_DOCUMENT + 1), str(path))
    origins = {place: f"{path}, line {line}" for place, line in lines.items()}
    recipe.origins |= origins
    content = _mapping(recipe, (), content, "`stages:` and then the stages, indented")
    if unknown := [key for key in content if key not in KEYS]:
        recipe.fail(
            (unknown[0],), f"a recipe has no `{unknown[0]}`. {suggestion(unknown[0], KEYS)}"
        )
    if (base := content.pop("extends", None)) is not None:
        if base not in recipe_names():
            recipe.fail(("extends",), f"{base} is not built in. {suggestion(base, recipe_names())}")
        _read_into(recipe, recipe_file(base))
        recipe.origins |= origins
    stages = _mapping(recipe, ("stages",), content.pop("stages", None), "NAME: {do: ...} lines")
    recipe.options |= content
    for name, settings in stages.items():
        if not STAGE_NAME.fullmatch(name):
            recipe.fail(("stages", name), "name a stage with up to 40 letters, digits, - and _.")
        _merge(recipe, name, settings, path.parent)


def _merge(recipe: Recipe, name: str, settings: Any, folder: Path) -> None:
    """Changes an inherited stage, replaces it if `do` is given, or removes it if nothing is."""
    if settings is None and name in recipe.stages:
        del recipe.stages[name]
        return
    settings = _mapping(recipe, ("stages", name), settings, "{do: KIND, SETTING: VALUE, ...}")
    recipe.stages[name] = settings if "do" in settings else recipe.stages.get(name, {}) | settings
    recipe.folders.setdefault(name, {}).update(dict.fromkeys(settings, folder))


def _mapping(recipe: Recipe, place: KeyPath, value: Any, form: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        recipe.fail(place, f"expected {form}, with a space after each colon.")
    return value or {}


def _assign(recipe: Recipe, assignment: str) -> None:
    origin = f"--set {assignment}"
    target, equals, text = assignment.partition("=")
    stage, _, setting = target.strip().lower().rpartition(".")
    if not equals or (not stage and setting not in KEYS[3:]):
        raise InputError(f"{origin}: write it as STAGE.SETTING=VALUE, such as ubm.max_duration=10.")
    if stage and stage not in recipe.stages:
        raise InputError(
            f"{origin}: there is no stage `{stage}`. {suggestion(stage, recipe.stages)}"
        )
    place = ("stages", stage, setting) if stage else (setting,)
    recipe.origins = {
        at: where for at, where in recipe.origins.items() if at[: len(place)] != place
    }
    recipe.origins[place] = origin
    (recipe.stages[stage] if stage else recipe.options)[setting] = parse(text, origin)[0]
    recipe.folders.get(stage, {}).pop(setting, None)
