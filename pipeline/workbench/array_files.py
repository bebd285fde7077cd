"""An opened run's frames and vectors, written as Zarr groups or as files of vectors."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from zarr.storage import LocalStore

from ...stages.formats.kaldi import write_ark
from ...stages.formats.output import Output, created

CHUNK_BYTES = 16 << 20
ZARR_FILES = ("zarr.json", "*/zarr.json", "*/c.*")
FLAT_CHUNKS = {"name": "default", "configuration": {"separator": "."}}


def zarr_output(folder: Path, command: str, name: str, *, overwrite: bool) -> Output:
    patterns = [f"{name}/{pattern}" for pattern in ZARR_FILES]
    return Output(folder, command, [f"{name}/zarr.json"], patterns, overwrite)


def write_zarr(output: Output, name: str, array: xr.DataArray) -> int:
    """Writes an array with its coordinates, a chunk at a time, and returns its count of rows."""
    n_rows, dimension = 0, array.dims[0]
    with output.replacing() as staging:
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


def write_kaldi_vectors(output: Output, ark: str, scp: str, vectors: xr.DataArray) -> int:
    rows = (
        row
        for piece in _pieces(vectors)
        for row in zip(piece[piece.dims[0]].values, piece.values, strict=True)
    )
    with output.replacing() as staging:
        write_ark(staging / ark, staging / scp, rows, listed_as=output.folder / ark)
    return (output.folder / scp).read_bytes().count(b"\n")


def write_numpy_vectors(output: Output, name: str, vectors: xr.DataArray) -> int:
    whole = xr.concat([*_pieces(vectors)], vectors.dims[0])
    with output.replacing() as staging, created(staging / name) as file:
        np.savez(file, ids=whole[whole.dims[0]].values.astype(str), vectors=whole.values)
    return len(whole)


def _pieces(array: xr.DataArray) -> Iterator[xr.DataArray]:
    """Reads a few rows at a time. Those of unusable items, which are NaN, are left out."""
    step = max(CHUNK_BYTES // (array.shape[1] * array.dtype.itemsize), 1)
    for first in range(0, len(array), step):
        piece = array[first : first + step].compute()
        if (usable := ~np.isnan(piece.values).all(axis=1)).any():
            yield piece if usable.all() else piece[usable]
