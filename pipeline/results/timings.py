"""How long a run's stages took, in this run and in the earlier ones whose work it reuses."""

import zlib
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ...cluster.errors import InputError
from ...stages.corpus import Corpus, read_table
from ..graph.nodes import Graph
from ..graph.runner import Runner

TIMES = ("seconds", "task_seconds")
TOTALS = tuple(f"total_{name}" for name in TIMES)


def timings_of(runner: Runner, corpus: Corpus, earlier_file: Path) -> pd.DataFrame:
    """Gives the rows of timings.tsv.

    A stage's totals go on from the earlier file's while its `setup` is the same, and a run that
    computes nothing for it adds nothing to them.
    """
    earlier, setups = _totals_in(earlier_file), _setups(runner.graph, corpus)
    rows = []
    for name, progress in runner.progress.items():
        row = {key: getattr(progress, key) for key in (*TIMES, "tasks", "computed", "reused")}
        setup = f"x{setups.get(name, setups['']):08x}"  # a spreadsheet must not see a number
        totals = [row[key] for key in TIMES]
        if before := earlier.get((name, setup)):
            totals = [*map(sum, zip(before, totals, strict=True))] if progress.computed else before
        rows.append(
            {"stage": name, **row, **dict(zip(TOTALS, totals, strict=True)), "setup": setup}
        )
    return pd.DataFrame(rows)


def _setups(graph: Graph, corpus: Corpus) -> dict[str, int]:
    """A checksum of the corpus's place (under ""), and of each stage with all that is above it."""
    setups = {"": zlib.crc32(ascii(corpus.folder).encode())}
    for name, node in graph.nodes.items():
        above = [setups[source] for source in ("", *node.inputs.values())]
        setups[name] = zlib.crc32(ascii([node.stage.model_dump(mode="json"), above]).encode())
    return setups


def _totals_in(file: Path) -> dict[tuple[str, str], list[float]]:
    if file.is_file():
        with suppress(InputError):  # a table without totals has none to carry on
            rows = read_table(file, ["stage", "setup", *TOTALS], numbers=TOTALS).rows
            keys = zip(rows["stage"], rows["setup"], strict=True)
            return dict(zip(keys, rows[[*TOTALS]].to_numpy().tolist(), strict=True))
    return {}
