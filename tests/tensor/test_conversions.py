"""Every value of 16 bits or fewer, and every rounding boundary between two, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from kernelgate.dtypes import DTYPES
from kernelgate.frameworks.numpy_arrays import numpy_dtype
from tensor.exports import decode, encode

NARROW = {numpy_dtype(each).type: each for each in DTYPES if each.bits <= 16}
FLOATS = [dtype for dtype, each in NARROW.items() if each.is_floating]
INTEGERS = [dtype for dtype, each in NARROW.items() if "int" in each.array_name]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def bits_of(values):
    return values.view(f"u{values.itemsize}")


def every_value(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(2 ** NARROW[dtype].bits, dtype=f"u{size}").view(dtype)


def assert_same(ours, theirs):
    nan = np.isnan(theirs)
    np.testing.assert_array_equal(np.isnan(ours), nan)
    np.testing.assert_array_equal(bits_of(ours)[~nan], bits_of(theirs)[~nan])


@pytest.mark.parametrize("wide", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_every_value_widens_and_comes_back(dtype, wide):
    values = every_value(dtype)
    assert_same(decode(values, wide), values.astype(wide))
    assert_same(encode(values.astype(wide), dtype), values)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_round_alike_at_and_beside_every_boundary(dtype):
    # A boundary of any of these formats has twelve zero bits at its end.
    heads = np.arange(1 << 20, dtype=np.uint32) << 12
    values = np.concatenate([heads - 1, heads, heads + 1]).view(np.float32)
    if np.isfinite(every_value(dtype).astype(np.float32)).all():  # it has no code for NaN
        values = values[~np.isnan(values)]
    assert_same(encode(values, dtype), values.astype(dtype))
    assert_same(encode(values.astype(np.float64), dtype), values.astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_doubles_are_rounded_once(dtype):
    """By way of a float, a double just beside a boundary would land on it and go to even."""
    values = every_value(dtype).astype(np.float64)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    middles = (values[:-1] + values[1:]) / 2
    for sign in (1,) if dtype == ml_dtypes.float8_e8m0fnu else (1, -1):
        assert_same(
            encode(sign * np.nextafter(middles, 0), dtype), (sign * values[:-1]).astype(dtype)
        )
        assert_same(
            encode(sign * np.nextafter(middles, np.inf), dtype), (sign * values[1:]).astype(dtype)
        )


def test_integers_saturate():
    values = np.array([-1e30, -129, -1.9, 1.9, 255.5, 1e30])
    assert encode(values, np.int8).tolist() == [-128, -128, -1, 1, 127, 127]
    assert encode(values, np.uint8).tolist() == [0, 0, 0, 1, 255, 255]
    assert encode(values, ml_dtypes.int4).astype(int).tolist() == [-8, -8, -1, 1, 7, 7]
    assert encode(values, np.uint64).tolist() == [0, 0, 0, 1, 255, 2**64 - 1]
