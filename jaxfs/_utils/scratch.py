"""Arrays for compiled code. Numba's ``np.empty`` and ``view`` each compile several functions for every type."""

from typing import Any

from numba import extending, types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

intrinsic: Any = extending.intrinsic  # its annotations do not know that callers leave the typing context out

CACHE_LINE = 64  # bytes


@intrinsic
def empty(typing_context: Any, shape: Any, dtype: Any) -> Any:
    """As ``np.empty``, and aligned so that vectors do not straddle cache lines. The shape is not checked."""
    kinds = (shape,) if isinstance(shape, types.Integer) else tuple(shape)
    array_type = types.Array(dtype.instance_type, len(kinds), "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = cgutils.unpack_tuple(builder, arguments[0]) if len(kinds) > 1 else arguments[:1]
        sizes = [context.cast(builder, *each, types.intp) for each in zip(given, kinds, strict=True)]
        strides = [context.get_constant(types.intp, array_type.dtype.bitwidth // 8)]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(strides[0], size))
        memory = context.nrt.meminfo_alloc_aligned(builder, strides[0], CACHE_LINE)
        array = context.make_array(array_type)(context, builder)
        data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
        populate_array(array, data, sizes, strides[1:], strides[-1], memory)
        return array._getvalue()

    return array_type(shape, dtype), emit


@intrinsic
def view(typing_context: Any, array: Any, dtype: Any) -> Any:
    """As ``array.view(dtype)``, between numbers of one size."""
    if array.dtype.bitwidth != dtype.instance_type.bitwidth:
        return None
    view_type = array.copy(dtype=dtype.instance_type)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old = context.make_array(array)(context, builder, arguments[0])
        new = context.make_array(view_type)(context, builder)
        data = builder.bitcast(old.data, new.data.type)
        populate_array(new, data, old.shape, old.strides, old.itemsize, old.meminfo, old.parent)
        if context.enable_nrt:
            context.nrt.incref(builder, array, arguments[0])
        return new._getvalue()

    return view_type(array, dtype), emit
