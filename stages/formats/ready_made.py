"""Features and vectors that other toolkits made, recognised by content."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...cluster.errors import UnusableError
from ...cluster.retrying import patiently
from . import htk, kaldi
from .files import FormatError, file_of, is_place, opened, version_of
from .numpy_vectors import CURE, read_npy_folder, read_npz

# In seconds. Archives do not say, and all ready-made frames are taken to have these.
KALDI_SHIFT, KALDI_WINDOW = 0.01, 0.025


def file_behind(path: str) -> str:
    return file_of(path) if is_place(path) else path


def read_frames(path: str) -> tuple[np.ndarray, float]:
    """Returns read-only float32 (frames, columns) and their step in seconds.

    A vector is one frame.
    """
    return patiently(_read_frames, path, version_of(file_behind(path)))


@lru_cache(2)  # the spans of one file come in turn
def _read_frames(path: str, version: Hashable) -> tuple[np.ndarray, float]:
    if is_place(path):
        frames, step = _as_float32(np.atleast_2d(kaldi.read_array(path))), KALDI_SHIFT
    else:
        features = htk.read_htk(path)
        frames, step = features.frames, features.step
    frames.flags.writeable = False
    return frames, step


def read_vectors(path: str) -> dict[str, np.ndarray]:
    """Reads float32 vectors of one size, by id: from an ark, scp or npz, or a folder of npy."""
    return patiently(_read_vectors, path)


def _read_vectors(path: str) -> dict[str, np.ndarray]:
    if Path(path).is_dir():
        try:
            vectors = _checked(read_npy_folder(Path(path)))
        except FormatError as error:
            raise UnusableError(f"{path}: {error}") from None
        if not vectors:
            raise UnusableError(f"{path}: is a folder with no .npy files; name the file of vectors")
        return vectors
    with opened(path) as file:
        head = file.read(8192)
        if head.startswith(b"\x93NUMPY"):
            raise FormatError(f"has no ids; {CURE}, or name a folder of such files")
        file.seek(0)
        if head.startswith(b"PK"):
            return _checked(read_npz(file))
        if b"".join(head.split(maxsplit=1)[1:]).startswith((b"\0B", b"[")):
            return _checked(kaldi.read_ark(path))
        places = kaldi.read_scp(path)
        return _checked((key, kaldi.read_array(place)) for key, place in places.items())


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
