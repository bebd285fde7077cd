"""Teaches Numba the vector type and its operators. Kernels use `simd`, not this."""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from .target import cpu_features

_FEATURES = set(cpu_features().split(","))
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
REGISTERS = 32 if _FEATURES & {"+avx512f", "+neon"} else 16

vector_intrinsic = cast(Callable[[Callable[..., Any]], Callable[..., Any]], intrinsic)

INT32 = ir.IntType(32)
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.int64: ir.IntType(64),
    types.boolean: ir.IntType(1),
}


class VectorType(types.Type):
    def __init__(self, element: types.Type, lanes: int = LANES) -> None:
        self.element, self.lanes = element, lanes
        self.llvm = ir.VectorType(_ELEMENTS[element], lanes)
        super().__init__(f"Vector({element} x {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INT32, lanes), None))


def call(builder: Any, name: str, *vectors: Any) -> Any:
    """Calls one of LLVM's lane-wise intrinsics."""
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, "fmuladd", a, b, c)


def emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def lanewise(
    emit: Callable[..., Any], *operands: Any, element: Any = None, result: Any = None
) -> Any:
    """Returns the signature and code of `emit(builder, *vectors)`, broadcasting scalar operands.

    It gives a vector like its operands, or one of `element`s, or else the type `result`.
    """
    vectors = [each for each in operands if isinstance(each, VectorType)] or [
        VectorType(types.float32)
    ]
    numbers = [each.element for each in vectors if each.element != types.boolean]
    kind = VectorType(numbers[0] if numbers else types.float32, vectors[0].lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            value
            if isinstance(given, VectorType)
            else splat(builder, context.cast(builder, value, given, kind.element), kind.lanes)
            for value, given in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *arguments)

    return (result or VectorType(element or kind.element, kind.lanes))(*operands), generate


def _define_operator(symbols: list[Any], emit: Callable[..., Any], element: Any = None) -> None:
    class Template(AbstractTemplate):
        def generic(self, operands: Any, _: Any) -> Any:
            if len(operands) == 2 and any(isinstance(each, VectorType) for each in operands):
                return lanewise(emit, *operands, element=element)[0]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return lanewise(emit, *signature.args)[1](context, builder, signature, values)

    for symbol in symbols:
        infer_global(symbol)(Template)  # pyright: ignore[reportOptionalCall]
        for pair in [(VectorType,) * 2, (VectorType, types.Number), (types.Number, VectorType)]:
            lower_builtin(symbol, *pair)(lower)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


_define_operator([operator.add, operator.iadd], ir.IRBuilder.fadd)
_define_operator([operator.sub, operator.isub], ir.IRBuilder.fsub)
_define_operator([operator.mul, operator.imul], ir.IRBuilder.fmul)
_define_operator([operator.truediv], ir.IRBuilder.fdiv)
_define_operator([operator.or_], ir.IRBuilder.or_)
_define_operator([operator.gt], _comparison(">"), types.boolean)
_define_operator([operator.ge], _comparison(">="), types.boolean)
_define_operator([operator.lt], _comparison("<"), types.boolean)
_define_operator([operator.le], _comparison("<="), types.boolean)
_define_operator([operator.eq], _comparison("=="), types.boolean)


def address_of(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Returns the address of element `values[1]` of the array or pointer `values[0]`."""
    array, offset = signature.args[:2]
    if isinstance(array, types.CPointer):
        data = values[0]
    elif array.layout == "C":
        data = context.make_array(array)(context, builder, values[0]).data
    else:
        raise TypeError("vectors need C-contiguous arrays")
    return builder.gep(data, [context.cast(builder, values[1], offset, types.intp)], inbounds=True)
