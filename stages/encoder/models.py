"""Finding an encoder's file, on disk or on the Hugging Face hub, and telling its family."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...cluster.errors import InputError
from .front_ends import Family, FrontEnd
from .runtime import GraphError, require_libraries

HUB = "hf://"
DEFAULT_MODEL = (
    f"{HUB}csukuangfj/speaker-embedding-models/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
_ON_HUB = re.compile(rf"{HUB}(?P<repo_id>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<filename>.+)")
# The makers' own exports have no metadata, but these names for their inputs and outputs.
_MAKERS_NAMES: dict[tuple[str, ...], Family] = {
    ("feats", "embs"): "wespeaker",
    ("audio_signal", "length", "logits", "embs"): "nemo",
}
_FRAMEWORKS: dict[str, Family] = {name: name for name in ("wespeaker", "3d-speaker", "nemo")}

Shape = list[int]  # with 0 for an axis of any size


class Model(NamedTuple):
    graph: np.ndarray  # its bytes, with any weights that were in files beside it
    front_end: FrontEnd


def is_on_hub(model: Any) -> bool:
    return isinstance(model, str) and model.startswith(HUB)


def read_model(model: str | Path, family: Family | None = None, rate: int | None = None) -> Model:
    require_libraries()
    import onnx
    from google.protobuf.message import DecodeError

    path = _fetched(str(model)) if is_on_hub(model) else Path(model)
    if not path.is_file():
        raise InputError(
            f"there is no file {path}. A model is an ONNX file, or {HUB}OWNER/REPO/FILE."
        )
    with naming(model):
        try:
            loaded = onnx.load(path, format="protobuf")
        except DecodeError:
            loaded = None
        except onnx.checker.ValidationError as error:
            raise GraphError(f"a file with its weights cannot be read ({error})") from None
        if not (loaded and loaded.graph.node):
            raise GraphError(
                "it is no ONNX model, or only part of one. Download it again, or export a PyTorch "
                "or NeMo checkpoint to ONNX with its makers' script"
            )
        front_end = _front_end(loaded, family, rate)
    return Model(np.frombuffer(loaded.SerializeToString(), np.uint8), front_end)


@contextmanager
def naming(model: str | Path) -> Iterator[None]:
    try:
        yield
    except GraphError as reason:
        raise InputError(f"{model} cannot be used as an encoder: {reason}.") from None


def _fetched(address: str) -> Path:
    """From the hub's cache if it is there, so that only its first use needs the network."""
    from huggingface_hub import hf_hub_download

    if not (found := _ON_HUB.fullmatch(address)):
        raise InputError(
            f"{address} should be {HUB}OWNER/REPO/FILE, or {HUB}OWNER/REPO@REVISION/FILE."
        )
    place: dict[str, Any] = found.groupdict()
    try:
        with suppress(FileNotFoundError):
            return Path(hf_hub_download(**place, local_files_only=True))
        return Path(hf_hub_download(**place))
    except Exception as error:  # the library passes on its HTTP client's errors beside its own
        reason = str(error.__cause__ or error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"{address} cannot be fetched: {reason}. Check the name and the connection, or "
            "download the file elsewhere and give its path as the model."
        ) from None


def _front_end(model: Any, family: Family | None, rate: int | None) -> FrontEnd:
    metadata = {each.key: each.value for each in model.metadata_props}
    constants = {each.name for each in model.graph.initializer}
    inputs = {
        each.name: [axis.dim_value for axis in each.type.tensor_type.shape.dim]
        for each in model.graph.input
        if each.name not in constants
    }
    names, shapes = (*inputs, *(each.name for each in model.graph.output)), [*inputs.values()]
    stated = _FRAMEWORKS.get(metadata.get("framework", "").lower())
    family = family or stated or _MAKERS_NAMES.get(names)
    if not (family or _takes_samples(shapes)):
        raise GraphError(
            f"nothing in it says which features it needs (it takes {_described(inputs)}). Set "
            "`front_end` to wespeaker, 3d-speaker or nemo, after the toolkit that trained it"
        )
    family = family or "samples"
    if (filters := _filters(family, shapes)) is None:
        raise GraphError(
            f"it takes {_described(inputs)}, which the front end {family} does not give"
        )
    try:
        return _with_metadata(family, filters, rate, metadata)
    except ValueError as error:
        raise GraphError(f"its front end cannot be made: {error}") from None


def _with_metadata(
    family: Family, filters: int, rate: int | None, metadata: Mapping[str, str]
) -> FrontEnd:
    if family == "nemo" and (taper := metadata.get("window_type", "hann")) != "hann":
        raise ValueError(f"its window is {taper}, and only hann is known for NeMo")
    front_end = FrontEnd(
        family,
        rate or int(metadata.get("sample_rate", FrontEnd.rate)),
        filters or int(metadata.get("feat_dim", FrontEnd.filters)),
        float(metadata.get("window_size_ms", FrontEnd.window)),
        float(metadata.get("window_stride_ms", FrontEnd.shift)),
    )
    _ = front_end.bank  # which checks its sizes
    return front_end


def _takes_samples(shapes: list[Shape]) -> bool:
    return len(shapes) == 1 and shapes[0][1:] in ([0], [1, 0])


def _filters(family: Family, shapes: list[Shape]) -> int | None:
    """How many the inputs ask for: 0 if they do not say, and None if they do not fit the family."""
    if family == "samples":
        return 0 if _takes_samples(shapes) else None
    ranks = [*map(len, shapes)]
    if ranks not in ([[3], [3, 1]] if family == "nemo" else [[3]]):
        return None
    frames, filters = shapes[0][:0:-1] if family == "nemo" else shapes[0][1:]
    return None if frames else filters


def _described(inputs: Mapping[str, Shape]) -> str:
    sizes = {name: ", ".join(str(n or "any") for n in shape) for name, shape in inputs.items()}
    return " and ".join(f"`{name}` of shape ({shape})" for name, shape in sizes.items())
