"""out = a b, a block of the inner axis at a time.

To see a failure, change `range(0, k, BLOCK)` to `range(0, k - 1, BLOCK)` and gate again.
"""

import numpy as np

BLOCK = 64


# Tensors and params arrive by name. Write with torch or jax, and the tensors are theirs.
def matmul(a, b, m, n, k):
    out = np.zeros((m, n), a.dtype)
    for start in range(0, k, BLOCK):
        out += a[:, start : start + BLOCK] @ b[start : start + BLOCK]
    return out
