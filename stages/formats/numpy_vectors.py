"""Vectors that NumPy saved: an npz, or a folder of npy files. No pickle in them is ever run."""

import pickle
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from .files import MAX_ARRAY_BYTES, FormatError, opened

ID_NAMES = ("ids", "id", "utterances", "utterance", "utt_ids", "utts", "keys")
VECTOR_NAMES = ("vectors", "embeddings", "embedding", "xvectors", "ivectors")
CURE = "save it by numpy.savez(FILE, ids=..., vectors=...)"

Entries = Iterable[tuple[str, np.ndarray]]


def read_npz(file: BinaryIO) -> Entries:
    """Reads either an array for each id, or an array of ids and a matrix with a row for each."""
    with _unless_damaged(), zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
            raise FormatError(f"is over the limit of {MAX_ARRAY_BYTES} bytes; use a Kaldi ark")
        arrays = {}
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = _read_array(member)
    texts = [name for name, values in arrays.items() if values.dtype.kind in "US" and values.ndim]
    matrices = [name for name, values in arrays.items() if values.ndim > 1 and name not in texts]
    if not (texts or (matrices and any(name in arrays for name in ID_NAMES))):
        return arrays.items()
    distinct = [name for name in texts if len(np.unique(arrays[name])) == len(arrays[name])]
    ids = _the_one(arrays, ID_NAMES, distinct or texts, "ids")
    vectors = _the_one(arrays, VECTOR_NAMES, matrices, "vectors")
    if ids.ndim != 1 or vectors.shape[:1] != ids.shape:
        raise FormatError(f"its ids have the shape {ids.shape} and its vectors {vectors.shape}")
    with _unless_damaged():
        names = np.char.decode(ids, "utf-8") if ids.dtype.kind == "S" else ids.astype(str)
    return zip(names.tolist(), vectors, strict=True)


def read_npy_folder(folder: Path) -> Entries:
    """An id is a file's path within the folder, less `.npy`, and also its name if unique."""
    files = sorted(file for file in folder.rglob("*.npy") if not file.name.startswith("._"))
    n_named = Counter(file.stem for file in files)
    for file in files:
        with opened(str(file)) as content, _unless_damaged():
            vector = _read_array(content)
        yield file.relative_to(folder).with_suffix("").as_posix(), vector
        if file.parent != folder and n_named[file.stem] == 1:
            yield file.stem, vector


def _the_one(
    arrays: Mapping[str, np.ndarray], usual: Iterable[str], candidates: list[str], what: str
) -> np.ndarray:
    named = [name for name in usual if name in arrays]
    if not named and len(candidates) != 1:
        raise FormatError(f"does not show which of {', '.join(arrays)} holds the {what}; {CURE}")
    return arrays[(named or candidates)[0]]


@contextmanager
def _unless_damaged() -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.error, zlib.error) as error:
        raise FormatError(f"is damaged, or holds more than numbers and text ({error})") from None


def _read_array(file: IO[bytes]) -> np.ndarray:
    is_first_version = npy.read_magic(file) == (1, 0)
    header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.hasobject:
        return _pickled_text(file).reshape(shape)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


class _Inert:
    """Stands in for every class and function that a pickle names, and keeps what it is given."""

    def __init__(self, *_: Any) -> None:
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str, /) -> type:
        return _Inert


def _pickled_text(file: IO[bytes]) -> np.ndarray:
    """pandas keeps text in arrays of objects, which NumPy saves as a pickle that lists them."""
    try:
        values = _InertUnpickler(file).load().state[-1]
        if all(isinstance(each, str | int | float | None) for each in values):
            return np.array([*map(str, values)])
    except (pickle.UnpicklingError, AttributeError, TypeError, LookupError, OverflowError):
        pass
    raise ValueError("an array holds Python objects")
