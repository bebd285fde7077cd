"""Dask arrays that read a run's results from its store, a block of items at a time."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np

from ...cluster.blocks import deal
from ...cluster.errors import InputError
from ...stages.data.utterances import Group
from ...stages.items import Arrays, Item
from .finding import StageProduct

BLOCK_BYTES = 4 << 20
MOST_ITEMS = 256  # in a block


def joined_lazily(
    made: StageProduct[Any],
    rows_of: Callable[[Item], Arrays],
    groups: Sequence[Group],
    counts: np.ndarray,
) -> dict[str, da.Array]:
    """Joins the groups' arrays end to end, by name. A group that is unusable gives NaN.

    `rows_of` gives an item's arrays, which have `counts` rows, and reads what the product does.
    """
    reader, stage = partial(made.reader, rows_of), made.stage
    with made.run.as_run():
        example = next(filter(None, (reader([group])()[0] for group in groups)), None)
        if example is None:
            raise InputError(f"{stage} has no result for any of these. Name another stage.")
        empty = {name: values[:0] for name, values in example.items()}
        row_bytes = sum(values[:1].nbytes for values in example.values())
        weights = np.maximum(counts * row_bytes, BLOCK_BYTES / MOST_ITEMS)
        blocks = deal(range(len(groups)), weights, BLOCK_BYTES)
        readers = [reader([groups[at] for at in block]) for block in blocks]
    token, sizes = secrets.token_hex(8), [counts[[*block]] for block in blocks]
    reads: dict[Any, Any] = {
        (f"read-{token}", number): (partial(_joined, read, own, empty, stage),)
        for number, (read, own) in enumerate(zip(readers, sizes, strict=True))
    }
    rows, arrays = tuple(int(own.sum()) for own in sizes), {}
    for name, meta in empty.items():
        label, origin = f"{name}-{token}", [0] * (meta.ndim - 1)
        picks = {(label, key[1], *origin): (getitem, key, name) for key in reads}
        chunks = rows, *((size,) for size in meta.shape[1:])
        arrays[name] = da.Array(reads | picks, label, chunks, meta=meta)  # pyright: ignore[reportCallIssue]
    return arrays


def _joined(
    read: Callable[[], Sequence[Arrays | None]], counts: np.ndarray, empty: Arrays, stage: str
) -> Mapping[str, np.ndarray]:
    found, joined = read(), {}
    for name, meta in empty.items():
        shapes = [(count, *meta.shape[1:]) for count in counts.tolist()]
        blank = np.nan if meta.dtype.kind == "f" else 0
        parts = [
            each[name] if each else np.full(shape, blank, meta.dtype)
            for each, shape in zip(found, shapes, strict=True)
        ]
        if [part.shape for part in parts] != shapes:
            raise InputError(f"the results of {stage} differ in shape, so they make no one array.")
        joined[name] = np.concatenate(parts)
    return joined
