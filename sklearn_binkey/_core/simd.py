"""A vector of 16 float32 lanes, as a value type inside numba kernels.

The vectors are LLVM's portable ones: one register with AVX-512, two with AVX2, four with NEON.
Lanes never mix, so a frame's result does not depend on which frames fill the other lanes.

Vectors take ``+ - * /`` and comparisons, with each other or with scalars. A comparison gives a
mask, which takes ``&`` and ``|`` and goes to `where` or `mask_bits`.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, typing
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

type Vector = Any  # exists only in compiled code
type _Emitter = Callable[..., ir.Value]
type Definition = tuple[Signature, Callable[..., ir.Value | None]]  # and the code generator

LANES = 16
CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
# An intrinsic is called without the first parameter of its definition, which mypy cannot follow.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class VectorType(types.Type):
    def __init__(self, llvm_type: ir.VectorType) -> None:
        super().__init__(str(llvm_type))
        self.llvm_type = llvm_type


FLOAT_VECTOR, _MASK = VectorType(FLOATS), VectorType(_FLAGS)
# Code that needs many live values takes a vector in parts, which have arithmetic but no masks.
N_PARTS = 1 if "+avx512f" in CPU_FEATURES else 2
VECTOR_PART = VectorType(ir.VectorType(ir.FloatType(), LANES // N_PARTS))


def _get_float_type(operands: Sequence[types.Type]) -> VectorType:
    return VECTOR_PART if VECTOR_PART in operands else FLOAT_VECTOR


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, numba_type.llvm_type)


def broadcast(builder: ir.IRBuilder, scalar: ir.Value, vector_type: ir.VectorType) -> ir.Value:
    first = builder.insert_element(vector_type(ir.Undefined), scalar, ir.IntType(32)(0))
    return shuffle(builder, first, first, [0] * vector_type.count)


def _broadcast_operands(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> list[ir.Value]:
    """Turn the scalars among a call's arguments into vectors."""
    floats = _get_float_type(signature.args).llvm_type
    return [
        value
        if isinstance(value_type, VectorType)
        else broadcast(builder, context.cast(builder, value, value_type, types.float32), floats)
        for value_type, value in zip(signature.args, values)
    ]


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: Iterable[int]) -> ir.Value:
    """The vector of ``lanes``, which index ``a`` and then ``b``."""
    indices = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(indices))(indices))


def _make_llvm_emitter(name: str) -> _Emitter:
    return lambda builder, a, *others: call_llvm(
        builder, f"llvm.{name}.v{a.type.count}f32", a.type, a, *others
    )


def _define_operator(
    symbol: Callable[..., object],
    emit: _Emitter,
    return_type: types.Type | None = None,
) -> None:
    @type_callable(symbol)
    def infer(context: typing.BaseContext) -> Callable[..., types.Type | None]:
        def get_return_type(a: types.Type, b: types.Type) -> types.Type | None:
            has_vector = isinstance(a, VectorType) or isinstance(b, VectorType)
            return (return_type or _get_float_type((a, b))) if has_vector else None

        return get_return_type

    def lower(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return emit(builder, *_broadcast_operands(context, builder, signature, values))

    for pair in (
        (VectorType, VectorType),
        (VectorType, types.Number),
        (types.Number, VectorType),
    ):
        lower_builtin(symbol, *pair)(lower)


for _name, _emit in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    for _prefix in ("", "i"):
        _define_operator(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _emit))
for _name, _comparison in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")):
    _define_operator(
        getattr(operator, _name),
        lambda b, x, y, s=_comparison: b.fcmp_ordered(s, x, y),
        return_type=_MASK,
    )
_define_operator(operator.and_, ir.IRBuilder.and_, _MASK)
_define_operator(operator.or_, ir.IRBuilder.or_, _MASK)


def _define_lanewise(
    emit: _Emitter, *arguments: types.Type, return_type: types.Type | None = None
) -> Definition:
    def lower(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return emit(builder, *_broadcast_operands(context, builder, signature, values))

    return (return_type or _get_float_type(arguments))(*arguments), lower


def _make_select_emitter(comparison: str) -> _Emitter:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


@intrinsic
def splat(_: object, a: types.Type) -> Definition | None:
    """``a`` in every lane."""
    return _define_lanewise(lambda builder, value: value, a)


@intrinsic
def fma(_: object, a: types.Type, b: types.Type, c: types.Type) -> Definition | None:
    """``a * b + c``."""
    return _define_lanewise(_make_llvm_emitter("fmuladd"), a, b, c)


@intrinsic
def sqrt(_: object, a: types.Type) -> Definition | None:
    return _define_lanewise(_make_llvm_emitter("sqrt"), a)


@intrinsic
def minimum(_: object, a: types.Type, b: types.Type) -> Definition | None:
    return _define_lanewise(_make_select_emitter("<"), a, b)


@intrinsic
def maximum(_: object, a: types.Type, b: types.Type) -> Definition | None:
    return _define_lanewise(_make_select_emitter(">"), a, b)


@intrinsic
def where(_: object, mask: types.Type, a: types.Type, b: types.Type) -> Definition | None:
    return _define_lanewise(ir.IRBuilder.select, mask, a, b)


@intrinsic
def mask_bits(_: object, mask: types.Type) -> Definition | None:
    """An integer whose bit i is lane i of the mask."""

    def emit(builder: ir.IRBuilder, flags: ir.Value) -> ir.Value:
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return _define_lanewise(emit, mask, return_type=types.int64)


def _define_reduction(combine: _Emitter, a: types.Type) -> Definition:
    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        for step in (8, 4, 2, 1):
            permutation = INTS([lane ^ step for lane in range(LANES)])
            value = combine(builder, value, builder.shuffle_vector(value, value, permutation))
        return builder.extract_element(value, ir.IntType(32)(0))

    return _define_lanewise(emit, a, return_type=types.float32)


@intrinsic
def lane_sum(_: object, a: types.Type) -> Definition | None:
    """The sum over the lanes, in a fixed order."""
    return _define_reduction(ir.IRBuilder.fadd, a)


@intrinsic
def lane_max(_: object, a: types.Type) -> Definition | None:
    return _define_reduction(_make_select_emitter(">"), a)


@intrinsic
def lane_at(_: object, a: types.Type, lane: types.Type) -> Definition | None:
    """The value in one lane."""
    return types.float32(a, lane), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def log(_: object, a: types.Type) -> Definition | None:
    """The natural logarithm of positive, normal numbers, to float32 precision."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        # value = m * 2**e with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh((m - 1) / (m + 1)).
        bits = builder.bitcast(value, INTS)
        exponent = builder.ashr(builder.sub(bits, INTS(0x3F3504F3)), INTS(23))
        m = builder.bitcast(builder.sub(bits, builder.shl(exponent, INTS(23))), FLOATS)
        s = builder.fdiv(builder.fsub(m, FLOATS(1.0)), builder.fadd(m, FLOATS(1.0)))
        square, series, muladd = builder.fmul(s, s), FLOATS(2 / 9), _make_llvm_emitter("fmuladd")
        for order in (7, 5, 3, 1):
            series = muladd(builder, series, square, FLOATS(2 / order))
        float_exponent = builder.sitofp(exponent, FLOATS)
        return muladd(builder, float_exponent, FLOATS(float(np.log(2))), builder.fmul(series, s))

    return _define_lanewise(emit, a)


@intrinsic
def exp(_: object, a: types.Type) -> Definition | None:
    """The exponential of numbers between -87 and 87, to within 1e-5 of its value."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        # exp(value) = 2**n * exp(r), with n an integer and r small enough for a short series.
        muladd, log2 = _make_llvm_emitter("fmuladd"), float(np.log(2))
        n = _make_llvm_emitter("rint")(builder, builder.fmul(value, FLOATS(1 / log2)))
        r, series = muladd(builder, n, FLOATS(-log2), value), FLOATS(1 / 720)
        for factorial in (120, 24, 6, 2, 1, 1):
            series = muladd(builder, series, r, FLOATS(1 / factorial))
        power = builder.shl(builder.add(builder.fptosi(n, INTS), INTS(127)), INTS(23))
        return builder.fmul(series, builder.bitcast(power, FLOATS))

    return _define_lanewise(emit, a)


@intrinsic
def count_ones(_: object, word: types.Type) -> Definition | None:
    """The number of set bits of a 64-bit integer."""
    return types.int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def find_lowest_bit(_: object, word: types.Type) -> Definition | None:
    """The index of the lowest set bit of a 64-bit integer, or 64 if there is none."""
    return types.int64(word), lambda _, builder, __, values: builder.cttz(
        values[0], cgutils.false_bit
    )


@intrinsic
def clear_lowest_bit(_: object, word: types.Type) -> Definition | None:
    """``word & (word - 1)``. numba's own subtraction is undefined if only the sign bit is set."""
    return types.int64(word), lambda _, builder, __, values: builder.and_(
        values[0], builder.sub(values[0], values[0].type(1))
    )
