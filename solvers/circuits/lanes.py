"""Several numbers as a single value in a kernel: one for each member of a batch, or of some states.

`load` gives such lanes from a row of an array `WIDTH` wide, and a plain float from an array of one
axis. Both take the same arithmetic, so one function serves either. Left to vectorise loops over
lanes, the compiler checks for overlap and goes through memory at every step, which takes several
times as long. Each function's body says in NumPy what its machine code does.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from jointie.solvers.arrays import Floats
from jointie.solvers.kernels import Function, inlined

WIDTH = 8  # several of the processor's vectors, so that one's work hides another's wait
LOG_2 = math.log(2)
BIAS, FRACTION_BITS = 1023, 52  # of a double
# Of log((1 + z) / (1 - z)), up to z = 0.18:
ODD_SERIES = tuple(2 / power for power in range(23, 0, -2))
LEAST = 2.0**-1000  # the smallest weight that `logarithm` takes
SERIES = tuple(1 / math.factorial(power) for power in range(15, -1, -1))  # of exp, up to log 2

Lanes = Any  # a float, or `WIDTH` of them


class _Vector(types.Type):
    pass


_VECTOR = _Vector("lanes")
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _DOUBLES)


def _operation(
    emit: Callable[..., Any], typer: Callable[..., Any]
) -> Callable[[Function], Function]:
    """Compiles a function by ``emit``, which gets a builder and the arguments' machine values."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = []
        for kind, value in zip(signature.args, values, strict=True):
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value).data
                value = builder.bitcast(value, _DOUBLES.as_pointer()) if kind.ndim == 2 else value
            elif isinstance(kind, types.Integer):
                value = context.cast(builder, value, kind, types.int64)
            elif kind == types.float64 and signature.return_type == _VECTOR:
                first = builder.insert_element(_DOUBLES(None), value, ir.IntType(32)(0))
                value = builder.shuffle_vector(first, first, _like(first, ir.IntType(32))(None))
            given.append(value)
        return emit(builder, *given)

    def register(function: Function) -> Function:
        type_callable(function)(lambda _: typer)
        if function in _ARITHMETIC:
            for kinds in ((_Vector, _Vector), (_Vector, types.Float), (types.Float, _Vector)):
                lower_builtin(function, *kinds)(lower)
        else:
            lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def _like(value: Any, element: Any) -> Any:
    """The machine type with the value's shape and this element."""
    return ir.VectorType(element, WIDTH) if value.type == _DOUBLES else element


_ARITHMETIC: dict[Callable[..., Any], Any] = {
    operator.add: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
}
for _function, _emit in _ARITHMETIC.items():
    _operation(_emit, lambda a, b: _VECTOR if _VECTOR in (a, b) else None)(_function)


@_operation(
    lambda builder, data, row: builder.load(builder.gep(data, [row]), align=8),
    lambda array, row: (
        (_VECTOR if array.ndim == 2 else types.float64) if array.is_c_contig else None
    ),
)
def load(array: Floats, row: int) -> Lanes:
    return array[row].copy()


def _emit_store(builder: Any, data: Any, row: Any, value: Any) -> None:
    builder.store(value, builder.gep(data, [row]), align=8)


@_operation(_emit_store, lambda array, row, value: types.none if array.is_c_contig else None)
def store(array: Floats, row: int, value: Lanes) -> None:
    array[row] = value


def _run_at(builder: Any, data: Any, first: Any) -> Any:
    return builder.bitcast(builder.gep(data, [first]), _DOUBLES.as_pointer())


@_operation(
    lambda builder, data, first: builder.load(_run_at(builder, data, first), align=8),
    lambda array, first: _VECTOR if array.is_c_contig and array.ndim == 1 else None,
)
def load_run(array: Floats, first: int) -> Lanes:
    return array[first : first + WIDTH].copy()


def _emit_store_run(builder: Any, data: Any, first: Any, value: Any) -> None:
    builder.store(value, _run_at(builder, data, first), align=8)


@_operation(
    _emit_store_run,
    lambda array, first, value: types.none if array.is_c_contig and array.ndim == 1 else None,
)
def store_run(array: Floats, first: int, value: Lanes) -> None:
    array[first : first + WIDTH] = value


@_operation(lambda builder, value: value, lambda value: _VECTOR)
def repeated(value: float) -> Lanes:
    return np.full(WIDTH, value)


@_operation(
    lambda builder, one, other: builder.select(builder.fcmp_ordered(">", one, other), one, other),
    lambda one, other: one,
)
def larger(one: Lanes, other: Lanes) -> Lanes:
    """The second where the first is NaN."""
    return np.where(one > other, one, other)


def _emit_floor(builder: Any, value: Any) -> Any:
    name = f"llvm.floor.v{WIDTH}f64" if value.type == _DOUBLES else "llvm.floor.f64"
    kind = ir.FunctionType(value.type, [value.type])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, [value])


@_operation(_emit_floor, lambda value: value)
def _floor(value: Lanes) -> Lanes:
    return np.floor(value)


def _emit_raised(builder: Any, value: Any) -> Any:
    bits = builder.bitcast(value, _like(value, ir.IntType(64)))
    return builder.bitcast(builder.shl(bits, bits.type(FRACTION_BITS)), value.type)


@_operation(_emit_raised, lambda value: value)
def _raised(value: Lanes) -> Lanes:
    """The number whose exponent field is the value's lowest bits."""
    return (np.asarray(value).view(np.int64) << FRACTION_BITS).view(np.float64)


def _emit_field(builder: Any, value: Any) -> Any:
    bits = builder.bitcast(value, _like(value, ir.IntType(64)))
    field = builder.lshr(bits, bits.type(FRACTION_BITS))
    return builder.sitofp(builder.trunc(field, _like(value, ir.IntType(32))), value.type)


@_operation(_emit_field, lambda value: value)
def _exponent_field(value: Lanes) -> Lanes:
    return 1.0 * (np.asarray(value).view(np.int64) >> FRACTION_BITS)


@inlined
def power_of_two(power: Lanes) -> Lanes:
    """For a whole number; it is 0 below the range of doubles, and for NaN.

    Adding 2 ** 52 leaves the number in the lowest bits.
    """
    return _raised(larger(power, -1.0 * BIAS) + (BIAS + 2.0**FRACTION_BITS))


@inlined
def normalised(weight: Lanes) -> tuple[Lanes, Lanes]:
    """A mantissa and an exponent. The weight is at least 1, or else 0, which is taken as 1."""
    weight = larger(weight, 1.0)
    exponent = _exponent_field(weight) - 1.0 * BIAS
    return weight * power_of_two(0.0 - exponent), exponent


@inlined
def exponential(log: Lanes) -> tuple[Lanes, Lanes]:
    """A mantissa and an exponent, by a series because a call to exp is no vector instruction."""
    power = log * (1 / LOG_2)
    exponent = _floor(power)
    rest = larger((power - exponent) * LOG_2, 0.0)
    square, even, odd = rest * rest, 0.0 * rest, 0.0 * rest  # two sums wait less than one
    for at in range(0, len(SERIES), 2):
        odd, even = odd * square + SERIES[at], even * square + SERIES[at + 1]
    return even + odd * rest, exponent


@inlined
def logarithm(weight: Lanes) -> Lanes:
    """By a series about the root of 2. A weight below `LEAST`, or NaN, is taken as that."""
    weight = larger(weight, LEAST)
    exponent = _exponent_field(weight) - 1.0 * BIAS
    mantissa = weight * power_of_two(0.0 - exponent)
    z = (mantissa - math.sqrt(2)) / (mantissa + math.sqrt(2))
    square, total = z * z, 0.0 * z
    for coefficient in ODD_SERIES:
        total = total * square + coefficient
    return (exponent + 0.5) * LOG_2 + z * total
