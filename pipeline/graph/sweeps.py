"""Sweeps: `{sweep: [VALUES]}` in place of a setting's value, tied to others by `as: NAME`."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from .recipe import Recipe

Setting = tuple[str, str]  # a stage's name and one of its settings

RESERVED = ("system", "trial", "model", "test", "target", "score")  # in the results
LONGEST_LABEL = 40


@dataclass
class Sweep:
    """One dimension of the results. Its settings take their values together, by position."""

    name: str
    values: dict[Setting, list[Any]] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        """A word for each position, fit for a file's name."""
        labels = [_label(value) for value in next(iter(self.values.values()))]
        fit = (
            len({*map(str.lower, labels)}) == len(labels) and max(map(len, labels)) <= LONGEST_LABEL
        )
        return labels if fit else [str(position + 1) for position in range(len(labels))]

    @property
    def coordinates(self) -> list[Any]:
        """The labels, as numbers if they all are."""
        for kind in (int, float):
            try:
                return [kind(label) for label in self.labels]
            except ValueError:
                continue
        return self.labels


def find_sweeps(recipe: Recipe) -> list[Sweep]:
    swept = {
        (stage, setting): value
        for stage, settings in recipe.stages.items()
        for setting, value in settings.items()
        if isinstance(value, dict) and value.keys() & {"sweep", "as"}
    }
    for setting, value in swept.items():
        _check_form(recipe, setting, value)
    uses = Counter([*RESERVED, *(value.get("as") or name for (_, name), value in swept.items())])
    sweeps: dict[str, Sweep] = {}
    # Those with values first, so that the rest can borrow them.
    for (stage, setting), value in sorted(swept.items(), key=lambda each: "sweep" not in each[1]):
        name = value.get("as") or (setting if uses[setting] == 1 else f"{stage}.{setting}")
        sweep = sweeps.setdefault(name, Sweep(name))
        first = next(iter(sweep.values.values()), value.get("sweep"))
        if first is None:
            recipe.fail(
                ("stages", stage, setting), f"no sweep is named {name}. Give it `sweep: [...]`."
            )
        if len(values := value.get("sweep", first)) != len(first):
            recipe.fail(
                ("stages", stage, setting),
                f"the sweep {name} has {len(first)} values elsewhere and {len(values)} here. "
                "Tied settings need as many each.",
            )
        sweep.values[stage, setting] = values
    return [*sweeps.values()]


def _check_form(recipe: Recipe, setting: Setting, value: dict[str, Any]) -> None:
    values, name = value.get("sweep", [None]), value.get("as", "name")
    is_name = isinstance(name, str) and re.fullmatch(r"[\w.-]{1,40}", name) and name not in RESERVED
    if value.keys() - {"sweep", "as"} or not (values and isinstance(values, list) and is_name):
        recipe.fail(
            ("stages", *setting),
            "write a sweep as {sweep: [1, 5, 10]}, with `as: NAME` in it to tie it to others "
            f"(any word but {', '.join(RESERVED)}).",
        )
    if setting[1] == "do":
        recipe.fail(("stages", *setting), "`do` cannot be swept. Sweep an input of a later stage.")


def _label(value: Any) -> str:
    if isinstance(value, list | dict):
        return "+".join(map(_label, value.values() if isinstance(value, dict) else value)) or "none"
    # A file goes by its own name, however its folder is written.
    return "none" if value is None else re.sub(r"[^\w.+-]", "_", value.rpartition("/")[2])
