"""Transposing a square of LANES by LANES values in registers, for use inside kernels."""

from typing import Any

from llvmlite import ir
from numba.core import types

from .simd_types import INT32, LANES, VectorType, address_of, vector_intrinsic


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Swaps the two blocks off the diagonal, then those within each block, and so on."""
    size = LANES
    while size := size // 2:
        upper = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
        picks = [ir.VectorType(INT32, LANES)([i + shift for i in upper]) for shift in (0, size)]
        rows = [
            builder.shuffle_vector(rows[i & ~size], rows[i | size], picks[1 if i & size else 0])
            for i in range(LANES)
        ]
    return rows


@vector_intrinsic
def transpose(
    _: Any, source: Any, start: Any, source_pitch: Any, target: Any, at: Any, target_pitch: Any
) -> Any:
    """Copies the square at `start` to `at`, transposed. A pitch is the distance between rows.

    The target's rows are written in order, so where they overlap the later one stays.
    """
    pointer, index = VectorType(source.dtype).llvm.as_pointer(), types.intp

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def rows(kind: Any, array: Any, offset: Any, pitch: Any) -> list[Any]:
            first = address_of(context, builder, types.none(kind, index), [array, offset])
            steps = (builder.mul(pitch, pitch.type(row)) for row in range(LANES))
            return [builder.bitcast(builder.gep(first, [step]), pointer) for step in steps]

        loaded = [builder.load(row, align=4) for row in rows(source, *values[:3])]
        columns = _transposed(builder, loaded)
        for column, row in zip(columns, rows(target, *values[3:]), strict=True):
            builder.store(column, row, align=4)

    return types.none(source, index, index, target, index, index), generate
