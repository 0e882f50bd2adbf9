import jax
from jax.experimental import pallas as pl


def swiglu_row(gate, up, out):
    out[...] = jax.nn.silu(gate[...]) * up[...]


@jax.jit
def swiglu(gate, up):
    rows, cols = gate.shape
    row = pl.BlockSpec((1, cols), lambda index: (index, 0))
    return pl.pallas_call(
        swiglu_row,
        out_shape=jax.ShapeDtypeStruct(gate.shape, gate.dtype),
        grid=(rows,),
        in_specs=[row, row],
        out_specs=row,
        interpret=jax.default_backend() == "cpu",
    )(gate, up)
