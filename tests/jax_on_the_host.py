"""JAX cannot start on the simulator, but it reaches a card's tensors by copies in any case."""

JAX_ON_THE_HOST = """
import jax

if not hasattr(jax, "cpus"):
    jax.cpus = jax.devices("cpu")
    jax.devices = lambda backend: jax.cpus
    jax.device_put = lambda array, device: jax.numpy.asarray(array.copy())
"""
