"""Which framework a kernel gets when its case names none."""

import inspect
from types import ModuleType

import pytest
from kernelgate.worker.guess import guess_framework

MODULES = {
    "np": "numpy",
    "torch": "torch",
    "F": "torch.nn.functional",
    "jnp": "jax.numpy",
    "mx": "mlx.core",
}


@pytest.mark.parametrize(
    ("source", "imported", "expected"),
    [
        ("def f(a, b): return a @ b", [], "numpy"),
        ("def f(a, b): return a @ b", ["numpy", "torch.nn"], "torch"),
        ("def f(a, b): return a @ b", ["jax.numpy"], "jax"),
        ("def f(a, b): return a @ b", ["triton"], "torch"),
        ("def f(x: 'np.ndarray'): return torch.from_numpy(x)", ["torch"], "numpy"),
        ("def f(x): return np.exp(x)", ["numpy", "torch"], "numpy"),
        ("def f(x): return F.silu(x) / np.sqrt(2)", ["numpy", "torch"], "torch"),
        ("def f(x): return mx.exp(x)", ["mlx.core", "torch"], "mlx"),
        ("def g(x): return jnp.exp(x)\ndef f(x): return g(x)", ["jax", "numpy"], "jax"),
        ("def f(x):\n import torch\n return x", ["numpy"], "torch"),
        ("class K:\n def __call__(self, x): return np.exp(x)\nf = K()", ["torch"], "numpy"),
    ],
)
def test_guess(source, imported, expected):
    scope = {alias: ModuleType(name) for alias, name in MODULES.items()}
    exec(source, scope)
    function = scope["f"]
    assert guess_framework(function, inspect.signature(function), set(imported), False) == expected
