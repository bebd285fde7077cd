"""An opened run's frames and vectors, written as Zarr groups or as files of vectors."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import xarray as xr
from zarr.storage import LocalStore

from ...stages.formats.output import created
from .writers import Target, write_kaldi

CHUNK_BYTES = 16 << 20
ZARR_FILES = ("zarr.json", "*/zarr.json", "*/c.*")
FLAT_CHUNKS = {"name": "default", "configuration": {"separator": "."}}


def write_zarr(target: Target, name: str, array: xr.DataArray) -> int:
    """Writes an array with its coordinates, a chunk at a time, and returns its count of rows."""
    n_rows, dimension = 0, array.dims[0]
    patterns = [f"{name}/{pattern}" for pattern in ZARR_FILES]
    with target.replacing(f"{name}/zarr.json", patterns=patterns) as staging:
        store = LocalStore(staging / name)
        for piece in _pieces(array):
            dataset = piece.to_dataset()
            if n_rows:
                dataset.to_zarr(store, append_dim=dimension, consolidated=False)
            else:
                encoding = {
                    label: {"chunks": values.shape, "chunk_key_encoding": FLAT_CHUNKS}
                    for label, values in dataset.variables.items()
                }
                dataset.to_zarr(store, encoding=encoding, consolidated=False, zarr_format=3)
            n_rows += len(piece)
    return n_rows


def write_kaldi_vectors(target: Target, name: str, vectors: xr.DataArray) -> int:
    rows = (zip(p[p.dims[0]].values, p.values, strict=True) for p in _pieces(vectors))
    return write_kaldi(target, name.removesuffix(".scp"), chain.from_iterable(rows))


def write_numpy_vectors(target: Target, name: str, vectors: xr.DataArray) -> int:
    whole = xr.concat([*_pieces(vectors)], vectors.dims[0])
    with target.replacing(name) as staging, created(staging / name) as file:
        np.savez(file, ids=whole[whole.dims[0]].values.astype(str), vectors=whole.values)
    return len(whole)


def _pieces(array: xr.DataArray) -> Iterator[xr.DataArray]:
    """Reads a few rows at a time. Those of unusable items, which are NaN, are left out."""
    step = max(CHUNK_BYTES // (array.shape[1] * array.dtype.itemsize), 1)
    for first in range(0, len(array), step):
        piece = array[first : first + step].compute()
        if (usable := ~np.isnan(piece.values).all(axis=1)).any():
            yield piece if usable.all() else piece[usable]
