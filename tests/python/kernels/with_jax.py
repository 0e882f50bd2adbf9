"""JAX kernels behind one symbol."""

import jax
import jax.numpy as jnp

WAYS = {
    "plain": jax.jit(lambda x: x * 2),
    "echo": jnp.copy,
    "donating": jax.jit(lambda x: x * 2, donate_argnums=0),
    "default_dtype": lambda x: x * jnp.full(x.shape, 2.0),
}


def kernel(x, how):
    return WAYS[how](x)
