"""Stores that earlier versions wrote. Never remake one: add another when the format changes."""

import hashlib
from pathlib import Path

import numpy as np
import xarray as xr

from segvox.cluster.storage.store import Store
from segvox.pipeline.running.housekeeping import status_of

FORMAT_1 = Path(__file__).parent / "stores" / "format-1.zarr"  # a GMM of two states, on four voices


def entries_of(store):
    index = sorted(folder.name for folder in FORMAT_1.glob("*/"))
    with store.reader() as reader:
        return [
            (address, reader.read(address))
            for result_group in index
            for _, address in sorted(store.listing(result_group).items())
        ]


def test_format_1_reads_back_whole():
    store = Store(str(FORMAT_1))
    assert store.check_format()
    entries = entries_of(store)
    assert {a.pack for a, _ in entries} == {
        f"{pack.parent.name}/{pack.name}" for pack in FORMAT_1.glob("*/*/")
    }
    content = b"".join(arrays[name].tobytes() for _, arrays in entries for name in sorted(arrays))
    assert hashlib.sha256(content).hexdigest()[:16] == "3aa3419453cf88d5"
    assert "Finished" in status_of(str(FORMAT_1))


def test_xarray_reads_the_same_model_from_format_1():
    address, arrays = next(each for each in entries_of(Store(str(FORMAT_1))) if "curve" in each[1])
    opened = xr.open_zarr(FORMAT_1 / address.pack, consolidated=False)
    assert opened.midpoints.dims == ("state", "feature")
    np.testing.assert_array_equal(opened.midpoints, arrays["midpoints"])
