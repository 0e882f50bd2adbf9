"""JAX kernels for a real card."""

import jax


@jax.jit
def jitted_softmax(x):
    return jax.nn.softmax(x.astype("float32"), axis=-1).astype(x.dtype)


def over_columns(x):
    return jax.nn.softmax(x, axis=0)
