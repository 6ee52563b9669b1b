"""A tile of float32 distances that Numba keeps in vector registers: a few training rows by many queries.

LLVM's vectoriser cannot tile a loop nest in two dimensions, so the operations are written as intrinsics. They
emit portable LLVM vector code, which serves both x86 and Arm.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import models, register_model

from jaxfs._utils.scratch import intrinsic

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES  # type: ignore[attr-defined]

# A register holds _LANES floats. A tile is as many registers wide as still leaves a few free for operands.
_LANES, _VECTORS_PER_ROW = (16, 4) if "+avx512f" in _FEATURES else (8, 2) if "+avx" in _FEATURES else (4, 4)
TILE_ROWS = 6
TILE_QUERIES = _LANES * _VECTORS_PER_ROW

_VECTOR = ir.VectorType(ir.FloatType(), _LANES)
_BITS = ir.VectorType(ir.IntType(32), _LANES)
_WORD = ir.IntType(64)
_N_VECTORS = TILE_ROWS * _VECTORS_PER_ROW


class TileType(types.Type):
    def __init__(self) -> None:
        super().__init__("Tile")


@register_model(TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile_type: TileType) -> None:
        super().__init__(manager, tile_type, ir.ArrayType(_VECTOR, _N_VECTORS))


_TILE = TileType()


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, offset: int) -> Any:
    """The address of ``array[row, start + offset]``, where those are the first three arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, start = (
        context.cast(builder, arguments[index], signature.args[index], types.intp) for index in (1, 2)
    )
    first = cgutils.get_item_pointer(context, builder, signature.args[0], array, [row, start])
    return builder.gep(first, [ir.IntType(32)(offset)])


def _vector_pointers(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    pointers = (
        _pointer(context, builder, signature, arguments, place * _LANES) for place in range(_VECTORS_PER_ROW)
    )
    return [builder.bitcast(pointer, _VECTOR.as_pointer()) for pointer in pointers]


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _BITS(None))


@intrinsic
def load_queries(typing_context: Any, array: Any, row: Any, start: Any) -> Any:
    """A tile that holds ``array[row, start + query]`` for each query, the same for all its training rows."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            builder.load(each, align=4) for each in _vector_pointers(context, builder, signature, arguments)
        ]
        return cgutils.pack_array(builder, vectors * TILE_ROWS)

    return _TILE(array, row, start), emit


@intrinsic
def load_rows(typing_context: Any, array: Any, row: Any, start: Any) -> Any:
    """A tile that holds ``array[row, start + training_row]`` for each training row, the same for all queries."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = (
            builder.load(_pointer(context, builder, signature, arguments, each)) for each in range(TILE_ROWS)
        )
        return cgutils.pack_array(
            builder, [vector for value in values for vector in [_splat(builder, value)] * _VECTORS_PER_ROW]
        )

    return _TILE(array, row, start), emit


@intrinsic
def prefetch(typing_context: Any, array: Any, row: Any, start: Any) -> Any:
    """Start to bring ``array[row, start]`` into the second-level cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_pointer(context, builder, signature, arguments, 0), cgutils.voidptr_t)
        # These mean a read, with moderate locality, into the data cache.
        options = [cgutils.int32_t(each) for each in (0, 2, 1)]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *options)])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *options]
        )

    return types.void(array, row, start), emit


def _elementwise(operation: Callable[..., Any]) -> Any:
    """Lift an operation on vectors to an intrinsic on a tuple of tiles and float32 scalars."""

    def typed(typing_context: Any, operands: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            columns = [
                cgutils.unpack_tuple(builder, value)
                if kind == _TILE
                else [_splat(builder, value)] * _N_VECTORS
                for kind, value in zip(operands, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
            ]
            return cgutils.pack_array(
                builder, [operation(builder, *each) for each in zip(*columns, strict=True)]
            )

        return _TILE(operands), emit

    typed.__name__ = operation.__name__
    return intrinsic(typed)


def _add_square(builder: Any, total: Any, difference: Any) -> Any:
    return builder.fadd(total, builder.fmul(difference, difference, flags=["contract"]), flags=["contract"])


def _least(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", one, other), one, other)


def _greatest(builder: Any, one: Any, other: Any) -> Any:
    """The maximum, taken on the bits so that integer units can work in parallel with the float minimum."""
    one, other = builder.bitcast(one, _BITS), builder.bitcast(other, _BITS)
    return builder.bitcast(builder.select(builder.icmp_signed(">", one, other), one, other), _VECTOR)


@_elementwise
def add(builder: Any, one: Any, other: Any) -> Any:
    return builder.fadd(one, other)


@_elementwise
def add_numeric(builder: Any, total: Any, query: Any, row: Any) -> Any:
    return _add_square(builder, total, builder.fsub(query, row))


@_elementwise
def add_if_unequal(builder: Any, total: Any, query: Any, row: Any, amount: Any) -> Any:
    return builder.select(builder.fcmp_unordered("!=", query, row), builder.fadd(total, amount), total)


@_elementwise
def add_incomplete(
    builder: Any, total: Any, query: Any, row: Any, query_to_missing: Any, row_to_missing: Any
) -> Any:
    distance = builder.select(builder.fcmp_unordered("uno", query, query), row_to_missing, query_to_missing)
    known = builder.fcmp_ordered("ord", query, row)
    return builder.select(
        known, _add_square(builder, total, builder.fsub(query, row)), builder.fadd(total, distance)
    )


@_elementwise
def replace_if_same_bits(builder: Any, total: Any, query: Any, row: Any, replacement: Any) -> Any:
    same = builder.icmp_signed("==", builder.bitcast(query, _BITS), builder.bitcast(row, _BITS))
    return builder.select(same, replacement, total)


@intrinsic
def any_within(typing_context: Any, array: Any, row: Any, start: Any, tile: Any) -> Any:
    """Whether any distance in the tile is at most its query's limit, ``array[row, start + query]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors, within = cgutils.unpack_tuple(builder, arguments[3]), []
        for place, pointer in enumerate(_vector_pointers(context, builder, signature, arguments)):
            least = reduce(partial(_least, builder), vectors[place::_VECTORS_PER_ROW])
            within.append(builder.fcmp_ordered("<=", least, builder.load(pointer, align=4)))
        lanes = builder.bitcast(reduce(builder.or_, within), ir.IntType(_LANES))
        return builder.icmp_unsigned("!=", lanes, lanes.type(0))

    return types.boolean(array, row, start, tile), emit


@intrinsic
def queries_within(typing_context: Any, array: Any, row: Any, start: Any, limits: Any) -> Any:
    """An int64 with a bit for each query, which is set if ``array[row, start + query] <= limits[0, query]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first_limit = context.make_array(limits)(context, builder, arguments[3]).data
        bounds, bits = builder.bitcast(first_limit, _VECTOR.as_pointer()), _WORD(0)
        for place, pointer in enumerate(_vector_pointers(context, builder, signature, arguments)):
            bound = builder.load(builder.gep(bounds, [_WORD(place)]), align=4)
            within = builder.fcmp_ordered("<=", builder.load(pointer, align=4), bound)
            lanes = builder.zext(builder.bitcast(within, ir.IntType(_LANES)), _WORD)
            bits = builder.or_(bits, builder.shl(lanes, _WORD(place * _LANES)))
        return bits

    return types.int64(array, row, start, limits), emit


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return bits(bits), emit


@intrinsic
def insert_sorted(typing_context: Any, array: Any, row: Any, start: Any, tile: Any) -> Any:
    """One step of an insertion sort for each query.

    Like ``keep_least``, it keeps the smallest value in ``array[row, start + query]``. It returns a tile of
    the other values, to be inserted in the next row.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, arguments[3])
        for place, pointer in enumerate(_vector_pointers(context, builder, signature, arguments)):
            least = builder.load(pointer, align=4)
            for index in range(place, _N_VECTORS, _VECTORS_PER_ROW):
                pair = vectors[index], least
                least, vectors[index] = _least(builder, *pair), _greatest(builder, *pair)
            builder.store(least, pointer, align=4)
        return cgutils.pack_array(builder, vectors)

    return _TILE(array, row, start, tile), emit


@intrinsic
def store(typing_context: Any, array: Any, row: Any, start: Any, tile: Any) -> Any:
    """Write the tile to consecutive places from ``array[row, start]``, one of its rows after another."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for index, vector in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            pointer = _pointer(context, builder, signature, arguments, index * _LANES)
            builder.store(vector, builder.bitcast(pointer, _VECTOR.as_pointer()), align=4)

    return types.void(array, row, start, tile), emit


@intrinsic
def load(typing_context: Any, array: Any, row: Any, start: Any) -> Any:
    """The tile that ``store`` wrote."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = (
            _pointer(context, builder, signature, arguments, index * _LANES) for index in range(_N_VECTORS)
        )
        return cgutils.pack_array(
            builder, [builder.load(builder.bitcast(each, _VECTOR.as_pointer()), align=4) for each in pointers]
        )

    return _TILE(array, row, start), emit


@_elementwise
def smooth_vote(builder: Any, distance: Any, nearest: Any, slope: Any, weight: Any) -> Any:
    """``weight * max(0, 1 - (distance - nearest) * slope) ** 4``."""
    zero, one = _VECTOR([0.0] * _LANES), _VECTOR([1.0] * _LANES)
    drop = builder.fmul(builder.fsub(distance, nearest), slope, flags=["contract"])
    height = builder.fsub(one, drop, flags=["contract"])
    height = builder.select(builder.fcmp_ordered(">", height, zero), height, zero)
    square = builder.fmul(height, height)
    return builder.fmul(builder.fmul(square, square), weight, flags=["contract"])


@_elementwise
def keep_if_within(builder: Any, distance: Any, threshold: Any, value: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<=", distance, threshold), value, _VECTOR(None))


def _over_rows(operation: Callable[..., Any]) -> Any:
    """Lift an operation on two vectors to an intrinsic that reduces a tile into ``array[row, start + query]``."""

    def typed(typing_context: Any, array: Any, row: Any, start: Any, tile: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vectors = cgutils.unpack_tuple(builder, arguments[3])
            for place, pointer in enumerate(_vector_pointers(context, builder, signature, arguments)):
                earlier = builder.load(pointer, align=4)
                builder.store(
                    reduce(partial(operation, builder), vectors[place::_VECTORS_PER_ROW], earlier),
                    pointer,
                    align=4,
                )

        return types.void(array, row, start, tile), emit

    typed.__name__ = operation.__name__
    return intrinsic(typed)


@_over_rows
def keep_least(builder: Any, least: Any, value: Any) -> Any:
    return _least(builder, value, least)


@_over_rows
def add_rows(builder: Any, total: Any, value: Any) -> Any:
    return builder.fadd(total, value, flags=["contract"])


@_over_rows
def add_bits(builder: Any, total: Any, value: Any) -> Any:
    """Add int32 values that are viewed as float32."""
    return builder.bitcast(builder.add(builder.bitcast(total, _BITS), builder.bitcast(value, _BITS)), _VECTOR)
