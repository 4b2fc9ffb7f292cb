"""Eight learners as one vector. All LLVM-level code of the project is here.

A *pack* is eight learners whose values lie side by side. A *lane array* has the shape
``(n, n_packs, 8)``, and ``load(array, i, j)`` gives its last axis as one value, on which arithmetic
and comparisons work lane by lane. A lone learner drops the last axis: the same calls then give
plain floats, so one kernel serves both widths. Lane arrays must be C-contiguous.

A lane array may hold float32, which `load` widens to float64. A loop over a row's entries is twice
as quick if it stays in the array's own precision: see `load_as_stored` and `as_stored`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .decorators import inlined

WIDTH = 8
# How many entries ahead to fetch, to hide a trip to the last-level cache.
LOOKAHEAD = 64

# What compiled code sees as eight floats or as one.
Lanes = Any

_DOUBLE, _INT32 = ir.DoubleType(), ir.IntType(32)


def _intrinsic(typer: Callable[..., Any]) -> Any:
    """Numba's `intrinsic`, less its annotations, which count the typing context as an argument."""
    return intrinsic(typer)


def pack_shape(n_learners: int) -> tuple[int, ...]:
    """Return the trailing axes of a lane array with a value for each of `n_learners`."""
    return (1,) if n_learners == 1 else (-(-n_learners // WIDTH), WIDTH)


class _VectorType(types.Type):
    def __init__(self, name: str, element: Any) -> None:
        super().__init__(name)
        self.vector = ir.VectorType(element, WIDTH)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


_LANES, _SINGLE_LANES = _VectorType("Lanes", _DOUBLE), _VectorType("SingleLanes", ir.FloatType())
_MASK = _VectorType("LaneMask", ir.IntType(1))


def _stored_type(array: Any) -> Any:
    """Return the type of one pack of a lane array, in the array's own precision."""
    if array.layout != "C" or array.dtype not in (types.float64, types.float32):
        raise TypeError(f"not a lane array: {array}")
    if array.ndim == 2:
        return array.dtype
    return _LANES if array.dtype == types.float64 else _SINGLE_LANES


def _wide_type(value: Any) -> Any:
    return _LANES if isinstance(value, _VectorType) else types.float64


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Cast a value; a number becomes lanes by repetition."""
    if source == target or not isinstance(target, _VectorType):
        return context.cast(builder, value, source, target)
    if isinstance(source, _VectorType):
        return (builder.fpext if target == _LANES else builder.fptrunc)(value, target.vector)
    element = types.float64 if target == _LANES else types.float32
    number = context.cast(builder, value, source, element)
    first = builder.insert_element(target.vector(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, flat: bool) -> Any:
    """Point at ``array[i, j]``, where j counts learners if `flat` and packs otherwise."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, arguments[0])
    i, j = (context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (1, 2))
    n, m = cgutils.unpack_tuple(builder, array.shape)[:2]
    if array_type.ndim == 3:
        m = builder.mul(m, m.type(WIDTH))
        j = j if flat else builder.mul(j, j.type(WIDTH))
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, i, n, 0)
        cgutils.do_boundscheck(context, builder, j, m, 1)
    address = builder.gep(array.data, [builder.add(builder.mul(i, m), j)])
    if flat or array_type.ndim == 2:
        return address
    return builder.bitcast(address, _stored_type(array_type).vector.as_pointer())


def _reader(flat: bool, widens: bool) -> Any:
    def read(typing: Any, array: Any, i: Any, j: Any) -> Any:
        stored = array.dtype if flat else _stored_type(array)

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = builder.load(_address(context, builder, signature, arguments, flat), align=4)
            return _convert(context, builder, value, stored, signature.return_type)

        return (_wide_type(stored) if widens else stored)(array, i, j), build

    return _intrinsic(read)


def _writer(flat: bool) -> Any:
    def write(typing: Any, array: Any, i: Any, j: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            target = array.dtype if flat else _stored_type(array)
            stored = _convert(context, builder, arguments[3], value, target)
            builder.store(stored, _address(context, builder, signature, arguments, flat), align=4)

        return types.void(array, i, j, value), build

    return _intrinsic(write)


load, store = _reader(flat=False, widens=True), _writer(flat=False)
load_as_stored = _reader(flat=False, widens=False)
# These take one learner, numbered along the packs and their lanes, in place of a pack.
load_one, store_one = _reader(flat=True, widens=True), _writer(flat=True)


def _cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Convert an intrinsic's last argument to its return type."""
    return _convert(context, builder, arguments[-1], signature.args[-1], signature.return_type)


@_intrinsic
def as_stored(typing: Any, array: Any, value: Any) -> Any:
    """Return a number or a pack as a pack in the precision of this lane array."""
    return _stored_type(array)(array, value), _cast


@_intrinsic
def splat(typing: Any, array: Any, value: Any) -> Any:
    """Return a number or a pack as a pack of float64, as `load` gives from this lane array."""
    return _wide_type(_stored_type(array))(array, value), _cast


def _prefetch_at(builder: Any, address: Any) -> None:
    address = builder.bitcast(address, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])


@_intrinsic
def prefetch(typing: Any, array: Any, i: Any, j: Any) -> Any:
    """Start to fetch what ``load(array, i, j)`` will read."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _prefetch_at(builder, _address(context, builder, signature, arguments, flat=False))

    return types.void(array, i, j), build


@_intrinsic
def prefetch_item(typing: Any, array: Any, k: Any) -> Any:
    """Start to fetch ``array.flat[k]`` of any contiguous array. A k beyond its end is harmless."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        _prefetch_at(builder, builder.gep(data, [arguments[1]]))

    return types.void(array, k), build


@_intrinsic
def width(typing: Any, array: Any) -> Any:
    """Return the number of learners in a pack of this lane array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.intp, WIDTH if array.ndim == 3 else 1)

    return types.intp(array), build


@_intrinsic
def lane(typing: Any, value: Any, k: Any) -> Any:
    """Return the number in lane k of a pack."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments) if value == _LANES else arguments[0]

    return types.float64(value, k), build


@_intrinsic
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose between two values, lane by lane."""
    result = _LANES if condition == _MASK else types.float64

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        options = [
            _convert(context, builder, arguments[k], signature.args[k], result) for k in (1, 2)
        ]
        return builder.select(arguments[0], *options)

    return result(condition, chosen, otherwise), build


@_intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    """Return whether a comparison holds in at least one lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if condition != _MASK:
            return arguments[0]
        bits = builder.bitcast(arguments[0], ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(condition), build


@_intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
        name = f"llvm.sqrt.v{WIDTH}f64" if value == _LANES else "llvm.sqrt.f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return value(value), build


@inlined
def exp(x: Lanes) -> Lanes:
    """Return eˣ to 12 digits, for x held within ±40. LLVM's would call libm for each lane."""
    x = where(x < -40.0, -40.0, where(x > 40.0, 40.0, x)) * (1 / 256)
    x2 = x * x
    low = (1.0 + x) + x2 * (1 / 2 + x * (1 / 6))
    high = (1 / 24 + x * (1 / 120)) + x2 * (1 / 720 + x * (1 / 5040))
    x4 = x2 * x2
    power = low + x4 * (high + x4 * (1 / 40320 + x * (1 / 362880)))
    for _ in range(8):
        power = power * power
    return power


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any], result: Any = None) -> None:
    """Teach Numba a binary operator between lanes, or between lanes and a number.

    It works in float64 if either side is lanes of that type. `result` is by default the same type.
    """

    def common_type(*sides: Any) -> Any:
        return next((lanes for lanes in (_LANES, _SINGLE_LANES) if lanes in sides), None)

    @type_callable(operation)
    def infer(context: Any) -> Any:
        return lambda left, right: common_type(left, right) and (result or common_type(left, right))

    @lower_builtin(operation, _VectorType, _VectorType)
    @lower_builtin(operation, _VectorType, types.Number)
    @lower_builtin(operation, types.Number, _VectorType)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (
            _convert(context, builder, value, source, common_type(*signature.args))
            for value, source in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, left, right)


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _operation, _instruction in [
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
]:
    _define(_operation, _arithmetic(_instruction))
for _operation, _symbol in [(operator.gt, ">"), (operator.lt, "<"), (operator.ne, "!=")]:
    _define(_operation, _comparison(_symbol), _MASK)
