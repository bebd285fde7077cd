"""A run's results as xarray, with the swept settings as dimensions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from ..running.evaluation import Evaluation


def as_xarray(evaluation: Evaluation) -> xr.Dataset:
    """A system that a sweep does not reach has the same values all along that dimension."""
    graph, trials = evaluation.runner.graph, evaluation.corpus.trials
    nodes = [node for node in graph.nodes.values() if node.is_system]
    systems = [*dict.fromkeys(node.stage_name for node in nodes)]
    sweeps = {name: sweep.coordinates for name, sweep in graph.sweeps.items()}

    def gather(value_of: Callable[[str], Any], *inner: str) -> tuple[list[str], np.ndarray]:
        example = np.asarray(value_of(graph.result))
        values = np.empty((len(systems), *map(len, sweeps.values()), *example.shape), example.dtype)
        for node in nodes:
            at = (node.point.get(name, slice(None)) for name in sweeps)
            values[systems.index(node.stage_name), *at] = value_of(node.name)
        return ["system", *sweeps, *inner], values

    rows = {name: vars(result) for name, result in evaluation.assessment.overall.items()}
    columns = [name for name, value in rows[graph.result].items() if not isinstance(value, str)]
    variables = {"score": gather(evaluation.runner.scores.__getitem__, "trial")}
    for column in columns:
        name = f"result_{column}" if column in sweeps else column  # such as `as: speakers`
        variables[name] = gather(lambda system, column=column: rows[system][column])
    return xr.Dataset(
        variables,
        coords={
            "system": systems,
            **sweeps,
            **{
                n: ("trial", trials[n].to_numpy())
                for n in ("model", "test", "target")
                if n in trials
            },
        },
        attrs={"result": graph.nodes[graph.result].stage_name},
    )
