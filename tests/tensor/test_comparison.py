"""The comparison itself, since one that lets a NaN or a single element through fools everything."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensor.exports import compare

DTYPES = [np.float64, np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@seeded
@given(
    st.sampled_from(DTYPES),
    st.integers(1, 5000),
    st.sampled_from([0, 1e-3, 1e-2, 0.3]),
    st.integers(0, 2**32),
)
def test_figures_agree_with_numpy(dtype, count, noise, seed):
    random = np.random.default_rng(seed)
    b = random.normal(size=count).astype(dtype)
    a = (b.astype(float) + noise * random.normal(size=count)).astype(dtype)
    ours = compare(a, b, 0.011, 0.013)
    a, b = a.astype(float), b.astype(float)
    assert ours.allclose == np.allclose(a, b, 0.011, 0.013)
    assert ours.max_abs == pytest.approx(np.abs(a - b).max(), rel=1e-6)
    assert ours.relative_l2 == pytest.approx(np.linalg.norm(a - b) / np.linalg.norm(b), rel=1e-5)
    assert ours.finite


@seeded
@given(
    st.sampled_from(DTYPES),
    st.integers(1, 300_000),
    st.floats(0, 1),
    st.sampled_from([np.nan, np.inf, -np.inf, 2.0]),
    st.booleans(),
)
def test_one_bad_element_is_seen_anywhere(dtype, count, place, value, in_a):
    good = np.ones(count, dtype)
    bad = good.copy()
    bad[round(place * (count - 1))] = value
    ours = compare(*((bad, good) if in_a else (good, bad)), 1e-2, 1e-2)
    assert not ours.allclose
    assert not ours.max_abs < 1
    assert ours.finite == (not in_a or np.isfinite(value))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_squares_beyond_a_float_are_no_trouble(scale):
    b = np.full(3000, scale, np.float32)
    assert compare(b * np.float32(1.5), b, 0, 0).relative_l2 == pytest.approx(0.5)


def test_equal_infinities_agree_and_opposite_ones_do_not():
    values = np.array([1, -np.inf], np.float32)
    assert compare(values, values, 0, 0) == (True, 0, 0, True)
    assert not compare(np.abs(values), values, 1, 1).allclose
