"""Features and vectors that other toolkits made, recognised by content."""

import zipfile
import zlib
from collections.abc import Hashable, Iterable
from functools import lru_cache
from os.path import isfile
from typing import BinaryIO

import numpy as np

from ...cluster.retrying import patiently
from . import htk, kaldi
from .files import MAX_ARRAY_BYTES, FormatError, opened, version_of

KALDI_STEP = 0.01  # seconds; archives do not say


def is_place(path: str) -> bool:
    """Tells whether a path points into a Kaldi archive, as `feats.ark:1234` does."""
    return ":" in path and kaldi.file_of(path) != path and not isfile(path)  # noqa: PTH113


def file_behind(path: str) -> str:
    return kaldi.file_of(path) if is_place(path) else path


def read_frames(path: str) -> tuple[np.ndarray, float]:
    """Returns read-only float32 (frames, columns) and their step in seconds.

    A vector is one frame.
    """
    return patiently(_read_frames, path, version_of(file_behind(path)))


@lru_cache(2)  # the spans of one file come in turn
def _read_frames(path: str, version: Hashable) -> tuple[np.ndarray, float]:
    if is_place(path):
        frames, step = _as_float32(np.atleast_2d(kaldi.read_array(path))), KALDI_STEP
    else:
        features = htk.read_htk(path)
        frames, step = features.frames, features.step
    frames.flags.writeable = False
    return frames, step


def read_vectors(path: str) -> dict[str, np.ndarray]:
    """Reads float32 vectors of one size, by id, from a Kaldi ark or scp, or from NumPy's npz."""
    return patiently(_read_vectors, path)


def _read_vectors(path: str) -> dict[str, np.ndarray]:
    with opened(path) as file:
        head = file.read(8192)
        if head.startswith(b"\x93NUMPY"):
            raise FormatError("has no ids; save it by numpy.savez(FILE, ids=..., vectors=...)")
        file.seek(0)
        if head.startswith(b"PK"):
            return _checked(_read_npz(file))
        if b"".join(head.split(maxsplit=1)[1:]).startswith((b"\0B", b"[")):
            return _checked(kaldi.read_ark(path))
        places = kaldi.read_scp(path)
        return _checked((key, kaldi.read_array(place)) for key, place in places.items())


def _read_npz(file: BinaryIO) -> Iterable[tuple[str, np.ndarray]]:
    """Reads either an array for each id, or `ids` and a row of `vectors` for each."""
    try:
        with np.load(file, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_ARRAY_BYTES:
                raise FormatError(f"is over the limit of {MAX_ARRAY_BYTES} bytes; use a Kaldi ark")
            arrays = {name: np.asarray(values) for name, values in archive.items()}
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.error, zlib.error) as error:
        raise FormatError(f"is damaged, or holds more than numbers and text ({error})") from None
    if set(arrays) != {"ids", "vectors"}:
        return arrays.items()
    ids, vectors = arrays["ids"], arrays["vectors"]
    if ids.ndim != 1 or vectors.shape[:1] != ids.shape:
        raise FormatError(f"its ids have the shape {ids.shape} and its vectors {vectors.shape}")
    return zip(ids.astype(str).tolist(), vectors, strict=True)


def _checked(entries: Iterable[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    for key, values in entries:
        if values.dtype.kind not in "fiu" or not 0 < values.size == np.atleast_1d(values).shape[-1]:
            raise FormatError(f"{key!r} is {values.dtype} of shape {values.shape}, not a vector")
        if key in vectors:
            raise FormatError(f"has the id {key!r} twice; remove one")
        vectors[key] = _as_float32(values.ravel())
        if values.size != (size := len(vectors[first := next(iter(vectors))])):
            raise FormatError(f"{key!r} has {values.size} values, and {first!r} has {size}")
    return vectors


def _as_float32(values: np.ndarray) -> np.ndarray:
    """Converts to float32. What is too large becomes infinite, for the stage to refuse."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)
