"""Kernels that call each other, and the arrays that they allocate."""

import numpy as np
import pytest
from numba import TypingError, njit

from jaxfs._utils.jit import compiled_loop, inlined, loop
from jaxfs._utils.scratch import empty, view


@loop
def halve(number):
    if number % 2:
        raise ValueError("odd")
    return number // 2


def test_a_loop_returns_and_raises_through_its_caller():
    quarter = njit(lambda number: halve(halve(number)))
    assert quarter(12) == 3
    with pytest.raises(ValueError, match="odd"):
        quarter(6)


@pytest.mark.parametrize("decorator", [loop, inlined])
def test_a_loop_cannot_allocate_even_if_its_caller_can(decorator):
    total = decorator(lambda size: np.ones(size).sum())
    with pytest.raises(TypingError):
        njit(lambda size: total(size))(3)


def test_a_kernel_can_call_one_that_is_made_for_python():
    @compiled_loop
    def divide(number, divisor):
        return number / divisor

    assert njit(lambda number: divide(number, 0))(1.0) == np.inf


@pytest.mark.parametrize("shape", [0, 5, (3, 7), (2, 1, 4)])
def test_empty_is_laid_out_as_numpys_and_aligned(shape):
    array, expected = njit(lambda shape: empty(shape, np.int32))(shape), np.empty(shape, np.int32)
    assert (array.shape, array.dtype, array.flags.c_contiguous) == (expected.shape, expected.dtype, True)
    assert array.ctypes.data % 64 == 0


def test_empty_raises_when_there_is_no_room():
    with pytest.raises(MemoryError):
        njit(lambda size: empty(size, np.int32))(2**60)


def test_a_view_shares_memory_and_needs_numbers_of_one_size():
    bits_of, values = njit(lambda array: view(array, np.int32)), np.float32([1, -2, 0.5])
    np.testing.assert_array_equal(bits_of(values), values.view(np.int32), strict=True)
    assert np.shares_memory(bits_of(values), values)
    with pytest.raises(TypingError):
        bits_of(np.ones(3))
