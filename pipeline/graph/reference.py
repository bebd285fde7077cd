"""The reference of stages and their settings, written from the settings' own declarations."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

from ...stages.stage import Settings, Stage
from ...stages.ubm.searching import Searching
from ...stages.ubm.training import Flooring
from .catalogue import KINDS, stage_kind
from .meanings import meaning_of

SHARED: dict[str, type[Settings]] = {"search": Searching, "floors": Flooring}
HEADING = """# Stages and their settings

`segvox stages` prints this page, and `segvox stages NAME` one part of it. [Recipes](recipes.md)
says how stages are put together. A setting without a default must be given. Every stage that learns
also takes `learn_from`, which [chooses its data](reuse.md#choosing-each-stages-data).
"""


def reference_page() -> str:
    stages = [section(name, stage_kind(name), brief=True) for name in KINDS]
    return "\n".join([HEADING, *stages, *(section(name, kind) for name, kind in SHARED.items())])


def section(name: str, kind: type[Settings], *, brief: bool = False) -> str:
    """Describes one stage. If `brief`, settings that many stages share are only linked to."""
    kind.model_rebuild()
    shared = {title: each for title, each in SHARED.items() if brief and issubclass(kind, each)}
    inherited = {setting for each in shared.values() for setting in each.model_fields}
    inherited.update(Stage.model_fields)
    lines = [f"## {name}", "", _one_line(kind.__doc__), ""]
    lines += ["| setting | default | meaning |", "|---|---|---|"]
    lines += [_row(kind, setting) for setting in kind.model_fields if setting not in inherited]
    if shared:
        links = " and ".join(f"[{title}](#{title})" for title in shared)
        lines += ["", f"It also has the settings of {links}."]
    return "\n".join(lines) + "\n"


def _row(kind: type[Settings], name: str) -> str:
    field = kind.model_fields[name]
    default = "" if field.is_required() else f"`{_as_yaml(field.default)}`"
    meaning = _one_line(meaning_of(kind, name))
    if (choices := [*_choices(field.annotation)]) and not all(f"`{c}`" in meaning for c in choices):
        meaning += f" ({', '.join(f'`{choice}`' for choice in choices)})"
    return f"| `{name}` | {default} | {meaning} |"


def _choices(annotation: Any) -> Iterator[str]:
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    else:
        for part in get_args(annotation):
            yield from _choices(part)


def _as_yaml(value: Any) -> str:
    return json.dumps(to_jsonable_python(value)).replace('"', "")


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", r"\|")
