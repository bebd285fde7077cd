"""A model in the form in which workers and systems get it: as it is, or in int8.

A form's arrays are the "graph" and its "digest", its "precision", a "probe" of rows with the
"probe_vector" that float32 gives for it, and a "remark" if int8 was wanted and failed.
"""

from typing import Any

import numpy as np

from ...cluster.keys import digest
from ...kernels.channels import augment
from ...kernels.scoring import unit_length
from ...kernels.voices import DIGITS, RATE, Voice, say
from ..audio.reading import array_chunks
from ..items import Arrays, Training
from .front_ends import FrontEnd
from .network import Network
from .runtime import GraphError, simplified

N_MEASURED, N_CHECKED = 9, 6  # synthetic utterances
SAMPLE_WORDS, SAMPLE_FRAMES = 10, 250
LEAST_AGREEMENT = 0.97


class Float32Form(Training, tag="float32_form"):
    graph: np.ndarray  # the bytes of an ONNX model
    front_end: FrontEnd

    def train(self, work: Any = None) -> Arrays:
        return self.form_of(Network(self.graph.tobytes(), self.front_end))

    def form_of(self, exact: Network) -> Arrays:
        probe = synthetic_rows(self.front_end, N_MEASURED + N_CHECKED + 2)
        (vector,) = exact.vectors(probe[None])
        if not np.isfinite(vector).all():
            raise GraphError("it gives NaN or infinite values for a test signal")
        arrays = _graph_arrays(self.graph.tobytes(), "float32")
        return {**arrays, "probe": probe, "probe_vector": vector}


class Int8Form(Float32Form, tag="int8_form"):
    """Its grids come from synthetic speech, so it is the same for every corpus."""

    def form_of(self, exact: Network) -> Arrays:
        form = super().form_of(exact)
        try:
            return {**form, **_graph_arrays(self._checked_int8(exact), "int8")}
        except GraphError as reason:
            return {**form, "remark": np.array(f"it is not run in int8, since {reason}")}

    def _checked_int8(self, exact: Network) -> bytes:
        from .int8 import int8_graph
        from .ranges import measure_ranges

        samples = [synthetic_rows(self.front_end, n)[None] for n in range(N_MEASURED + N_CHECKED)]
        plain = simplified(self.graph.tobytes())
        graph = int8_graph(plain, measure_ranges(plain, map(exact.feed, samples[:N_MEASURED])))
        if graph is None:
            raise GraphError("it has no convolutions that would gain")
        # Of several lengths, which shows up a rewritten graph that suits only one.
        checked = [rows[:, 7 * n :] for n, rows in enumerate(samples[N_MEASURED:])]
        fast = Network(graph, self.front_end)
        found = agreement(*(np.concatenate([*map(n.vectors, checked)]) for n in (fast, exact)))
        if not found >= LEAST_AGREEMENT:
            raise GraphError(f"its cosine with float32 was only {found:.3f} on synthetic speech")
        return graph


def agreement(fast: np.ndarray, exact: np.ndarray) -> float:
    """The mean cosine of two forms' vectors (N, V), less the mean that all recordings share."""
    centre = exact.mean(axis=0) if len(exact) > 1 else 0
    return float((unit_length(fast - centre) * unit_length(exact - centre)).sum(axis=1).mean())


def synthetic_rows(front_end: FrontEnd, seed: int) -> np.ndarray:
    """A made-up voice: by turns through a narrow channel, clean, and over the whole band."""
    rng = np.random.default_rng(seed)
    voice = Voice.draw(rng, "f" if seed % 2 else "m")
    samples, _ = say(rng.choice([*DIGITS], SAMPLE_WORDS).tolist(), voice, rng)
    samples += 1e-4 * rng.standard_normal(len(samples), np.float32)
    if seed % 3 == 0:
        samples = augment(samples, RATE, rng)
    chunks = array_chunks(samples, RATE, rate=front_end.rate, start=None, end=None)
    samples = np.concatenate([*chunks])
    if seed % 3 == 2:
        samples *= 1 + 0.05 * rng.standard_normal(len(samples), np.float32)
        samples = augment(samples, front_end.rate, rng)
    return np.concatenate([*front_end.rows([samples])])[:SAMPLE_FRAMES]


def _graph_arrays(graph: bytes, precision: str) -> Arrays:
    about = {"digest": np.array(digest(graph)), "precision": np.array(precision)}
    return {"graph": np.frombuffer(graph, np.uint8), **about}
