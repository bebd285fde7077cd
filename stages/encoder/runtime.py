"""The one place that starts onnxruntime, so that its telemetry is off in every process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...cluster.errors import InputError

CPU = "CPUExecutionProvider"
LIBRARIES = ("onnxruntime", "onnx", "huggingface_hub")
ONLY_FATAL_LOGS = 4  # its errors come as exceptions too


class GraphError(InputError):
    """onnxruntime cannot load or run a graph."""


def require_libraries(*names: str) -> None:
    if missing := [name for name in names or LIBRARIES if not find_spec(name)]:
        raise InputError(
            f"a neural encoder needs {missing[0]}, which is not installed. "
            'Install segvox with its extra: pip install "segvox[neural]"'
        )


def onnxruntime() -> Any:
    require_libraries("onnxruntime")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller's program started it first
    return onnxruntime


def provider_named(name: str) -> str:
    """The full name of an installed execution provider: "cuda" is "CUDAExecutionProvider"."""
    installed = onnxruntime().get_available_providers()
    known = {each.lower().removesuffix("executionprovider"): each for each in installed}
    known.pop("azure", None)  # which runs nothing here, and calls a remote service
    if found := known.get(name.lower().removesuffix("executionprovider")):
        return found
    raise InputError(
        f"this onnxruntime has no execution provider {name}, only {', '.join(known)}. Install a "
        "build that has it, such as onnxruntime-gpu for cuda, or leave `provider` out."
    )


def open_session(graph: bytes, provider: str = CPU) -> Any:
    """It runs in the calling thread, since tasks fill the cores, and threads may share it."""
    with graph_errors():
        session = onnxruntime().InferenceSession(graph, _options(), providers=[provider])
    session.disable_fallback()
    if provider not in session.get_providers():
        raise InputError(
            f"{provider} is installed but did not start, as when its drivers are missing. "
            "Repair it, or leave `provider` out to use the processor."
        )
    return session


def simplified(graph: bytes) -> bytes:
    """With constants folded and batch normalisation fused, so that all exports look alike."""
    library, options = onnxruntime(), _options()
    options.graph_optimization_level = library.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with TemporaryDirectory() as folder, graph_errors():
        options.optimized_model_filepath = str(file := Path(folder, "simplified.onnx"))
        library.InferenceSession(graph, options, providers=[CPU])
        return file.read_bytes()


@contextmanager
def graph_errors() -> Iterator[None]:
    """onnxruntime's errors have no base class of their own."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith("onnxruntime"):
            raise
        raise GraphError(" ".join(str(error).split(" : ", 3)[-1].split())) from None


def _options() -> Any:
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = ONLY_FATAL_LOGS
    options.enable_mem_pattern = False  # it would keep a plan for every length of input
    # Without VNNI, sums of int8 products saturate unless onnxruntime takes a slower way.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return options
