"""A loaded encoder, which turns its front end's rows into vectors."""

import threading
from collections import OrderedDict

import numpy as np

from ...cluster.errors import InputError
from ...kernels.scoring import unit_length
from ..items import Arrays
from .front_ends import FrontEnd
from .runtime import CPU, GraphError, graph_errors, open_session

VECTOR_NAMES = ("embs", "embedding", "embeddings")  # of the output, where there are several
NETWORKS_KEPT = 3
LEAST_PROBE_COSINE = 0.97

_loaded: OrderedDict[tuple[str, FrontEnd, str], "Network"] = OrderedDict()
_loading = threading.Lock()


class Network:
    def __init__(self, graph: bytes, front_end: FrontEnd, provider: str = CPU) -> None:
        self.front_end, self._session = front_end, open_session(graph, provider)
        outputs = [each.name for each in self._session.get_outputs()]
        named = [name for name in outputs if name in VECTOR_NAMES]
        if not named and len(outputs) > (2 if front_end.family == "nemo" else 1):
            raise GraphError(f"none of its outputs {', '.join(outputs)} is called `embedding`")
        self._output = (named or outputs)[-1]

    def feed(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The graph's inputs for stretches of equal length (batch, frames, values)."""
        first, *others = self._session.get_inputs()
        values = self.front_end.normalised(rows)
        if values.ndim < len(first.shape):  # samples, as (batch, 1, samples)
            values = values[:, None]
        lengths = np.full(len(rows), values.shape[-1], np.int64)
        return {first.name: values, **{each.name: lengths for each in others}}

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """Float32 (batch, V) at length 1, for stretches of equal length (batch, frames, values)."""
        if len(rows) > 1 and self._session.get_inputs()[0].shape[0] == 1:
            return np.concatenate([self.vectors(each[None]) for each in rows])
        with graph_errors():
            (found,) = self._session.run([self._output], self.feed(rows))
        if found.size != len(rows) * found.shape[-1]:
            raise GraphError(f"it gives an array of shape {found.shape}, and not one vector")
        return unit_length(found.reshape(len(rows), -1).astype(np.float32))

    def probe_cosine(self, form: Arrays) -> float:
        """How like its vector for a stored form's probe is to the one that float32 gave."""
        (found,), expected = self.vectors(form["probe"][None]), form["probe_vector"]
        return float(found @ expected) if found.shape == expected.shape else 0.0


def loaded_network(form: Arrays, front_end: FrontEnd, provider: str) -> Network:
    """A process loads each form once, and first checks what its own processor makes of it."""
    with _loading:
        if (key := (str(form["digest"]), front_end, provider)) not in _loaded:
            network = Network(form["graph"].tobytes(), front_end, provider)
            if not (cosine := network.probe_cosine(form)) >= LEAST_PROBE_COSINE:
                raise InputError(
                    f"here, {provider} computes the {form['precision']} encoder wrongly: a test "
                    f"signal's vector has a cosine of {cosine:.3f} with the right one. Give the "
                    "encoder `precision: float32` and no `provider`, or run `segvox create` here."
                )
            _loaded[key] = network
            if len(_loaded) > NETWORKS_KEPT:
                _loaded.popitem(last=False)
        _loaded.move_to_end(key)
        return _loaded[key]
