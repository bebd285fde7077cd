"""What a run is asked to do, and the checks that come before any work."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from traceback import extract_tb
from typing import Any

from ...cluster import plugins
from ...cluster.errors import InputError
from ...cluster.storage.journal import OWN_FOLDER
from ...cluster.storage.store import Store
from ...cluster.urls import redact
from ...stages.formats.files import absolute
from ...stages.products import DIMENSIONS
from ...stages.stage import Stage, stages_in
from ..graph.catalogue import KINDS, stage_kind
from ..graph.nodes import Graph, build_graph
from ..graph.recipe import read_recipe
from ..results.folder import STORE


@dataclass(frozen=True)
class Job:
    recipe: str  # a file or a built-in name
    corpus: str
    out: Path
    assignments: Sequence[str] = ()  # STAGE.SETTING=VALUE
    plugins: Sequence[str] = ()
    store: str | None = None
    skip_bad_files: bool = False
    overwrite: bool = False
    by: Sequence[str] = ()  # the columns that split the results
    cluster: Mapping[str, Any] = field(default_factory=dict)  # its options, for `segvox resume`

    def __post_init__(self) -> None:
        for url in (self.corpus, self.store or ""):
            if redact(url) != url:
                raise InputError(
                    f"{url} holds credentials, which would be saved with the run. Give them in the "
                    "environment (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY) or fsspec's settings."
                )

    def graph(self, *, as_run: bool = False) -> Graph:
        """Reads the recipe and the plugins, and builds the checked graph.

        A recipe `as_run` lists every setting of its release, so any that it lacks came later, and
        take their `earlier` values.
        """
        assignments = [*self.assignments]
        if self.by:
            assignments.append(f"split_by={json.dumps([*self.by], ensure_ascii=False)}")
        if self.skip_bad_files:
            assignments.append("bad_files=skip")
        recipe = read_recipe(self.recipe, assignments)
        for name, settings in recipe.stages.items():
            if as_run and settings["do"] in KINDS:
                recipe.stages[name] = stage_kind(settings["do"]).earlier | settings
        return build_graph(recipe, load_plugins(self.plugins))

    def open_store(self) -> Store:
        return Store(absolute(self.store or str(self.out / STORE)), DIMENSIONS)

    @property
    def name(self) -> str:
        """What the store's journal calls this run, unless an earlier folder took that name."""
        holds_store = self.open_store().url == str(self.out.resolve() / STORE)
        return OWN_FOLDER if holds_store else str(self.out.resolve())


def folder_of(name: str) -> str:
    """Strips the number from a run's name in a journal, such as `runs/a#2`."""
    return re.sub(r"#\d+$", "", name)


def load_plugins(files: Sequence[str]) -> dict[str, type[Stage]]:
    stages = {}
    for file in files:
        if not Path(file).is_file():
            raise InputError(f"--plugin {file}: there is no such file.")
        try:
            found = stages_in(plugins.load(file, Path(file).read_bytes()))
            for kind in found.values():
                kind.check_definition()
        except Exception as error:
            raise InputError(f"--plugin {_blamed(file, error)}") from None
        if not found:
            raise InputError(f"--plugin {file} has no stage. Define a subclass of Stage in it.")
        stages |= found
    return stages


def _blamed(file: str, error: Exception) -> str:
    lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == file]
    where = f"{file}, line {lines[-1]}" if lines else file  # a SyntaxError gives its own line
    return f"{where}: {type(error).__name__}: {error}"
