"""Replacements for ``np.empty`` and ``ndarray.view`` in Numba kernels.

They are quick to compile, whereas Numba's own versions compile several functions for every type.
"""

from typing import Any

from numba import extending, types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

# Without Any, a type checker would expect callers to pass the typing context, which Numba supplies.
intrinsic: Any = extending.intrinsic

CACHE_LINE = 64  # The size is in bytes.


@intrinsic
def empty(typing_context: Any, shape: Any, dtype: Any) -> Any:
    """Like ``np.empty``, but aligned so that vectors do not straddle cache lines. The shape is not checked."""
    size_types = (shape,) if isinstance(shape, types.Integer) else tuple(shape)
    array_type = types.Array(dtype.instance_type, len(size_types), "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = cgutils.unpack_tuple(builder, arguments[0]) if len(size_types) > 1 else arguments[:1]
        sizes = [context.cast(builder, *each, types.intp) for each in zip(given, size_types, strict=True)]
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
    """Like ``array.view(dtype)``, but only between types of the same size."""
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
