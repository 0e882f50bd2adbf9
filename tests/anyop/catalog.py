"""Every op's module, and the cases that gate its kernels. They are all reached through this file,
so that one worker for each role serves them."""

import importlib
import pkgutil
from pathlib import Path

HERE = Path(__file__).parent
DTYPES = ("f32", "bf16", "f16")


def _imported(name):
    package = importlib.import_module(f"anyop.{name}")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return package


development = _imported("development")
SETS = {"development": development}


def _kernel(symbol):
    return {"kernel": f"{__file__}:{symbol}", "path": [str(HERE.parent)], "framework": "torch"}


def cases(set_name, label, seed=0, with_original=True):
    """One for each kernel whose name starts with `label`, in each dtype that it is meant for."""
    package = SETS[set_name]
    for op in pkgutil.iter_modules(package.__path__):
        module = getattr(package, op.name)
        reference = _kernel(f"{set_name}.{op.name}.reference")
        for name, function in vars(module).items():
            if not name.startswith(label):
                continue
            for dtype in getattr(function, "dtypes", getattr(module, "DTYPES", DTYPES)):
                yield {
                    **module.CASE,
                    "name": f"{op.name}.{name}.{dtype}.{seed}",
                    "op": "custom",
                    "params": {**module.CASE["params"], "dtype": dtype},
                    "seed": seed,
                    "reference": reference,
                    "original": reference if with_original else None,
                    "candidate": _kernel(f"{set_name}.{op.name}.{name}"),
                }
