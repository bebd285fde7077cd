"""A run's results as xarray, with the swept settings as dimensions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from .evaluation import Evaluation


def as_xarray(evaluation: Evaluation) -> xr.Dataset:
    """Gathers the scores and error rates by system, with a dimension for each sweep.

    A system that a sweep does not reach has the same values all along that dimension. One that was
    left out is absent, or NaN if it was left out at only some points of a sweep.
    """
    runner, trials = evaluation.runner, evaluation.corpus.trials
    graph, result = runner.graph, runner.result
    nodes = [node for node in graph.nodes.values() if node.name in runner.scores]
    systems = [*dict.fromkeys(node.stage_name for node in nodes)]
    sweeps = {name: sweep.coordinates for name, sweep in graph.sweeps.items()}
    has_gaps = any(graph.nodes[name].stage_name in systems for name in runner.stand_ins)

    def gather(value_of: Callable[[str], Any], *inner: str) -> tuple[list[str], np.ndarray]:
        example = np.asarray(value_of(result))
        shape = (len(systems), *map(len, sweeps.values()), *example.shape)
        values = np.full(shape, np.nan) if has_gaps else np.empty(shape, example.dtype)
        for node in nodes:
            at = (node.point.get(name, slice(None)) for name in sweeps)
            values[systems.index(node.stage_name), *at] = value_of(node.name)
        return ["system", *sweeps, *inner], values

    rows = {name: vars(result) for name, result in evaluation.assessment.overall.items()}
    columns = [name for name, value in rows[result].items() if not isinstance(value, str)]
    variables = {"score": gather(runner.scores.__getitem__, "trial")}
    for column in columns:
        name = f"result_{column}" if column in sweeps else column  # such as `as: speakers`
        variables[name] = gather(lambda system, column=column: rows[system][column])
    labels = [name for name in ("model", "test", "target") if name in trials]
    coordinates = {"system": systems, **sweeps}
    coordinates |= {name: ("trial", trials[name].to_numpy()) for name in labels}
    return xr.Dataset(variables, coordinates, attrs={"result": graph.nodes[result].stage_name})
