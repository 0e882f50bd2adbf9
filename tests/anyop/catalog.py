"""The cases that gate each op's kernels. One function stands for them all, so that one worker for
each role serves them."""

import importlib
import inspect
import pkgutil
from pathlib import Path

DTYPES = ("f32", "bf16", "f16")


def dispatch(function, **given):
    module, _, name = function.rpartition(".")
    target = getattr(importlib.import_module(f"anyop.{module}"), name)
    return target(**{name: given[name] for name in inspect.signature(target).parameters})


def _kernel(function):
    return {
        "kernel": f"{__file__}:dispatch",
        "params": {"function": function},
        "path": [str(Path(__file__).parents[1])],
        "framework": "torch",
    }


def cases(set_name, label, seed=0, with_original=True):
    """One for each kernel whose name starts with `label`, in each dtype that it is meant for."""
    for op in pkgutil.iter_modules(importlib.import_module(f"anyop.{set_name}").__path__):
        module = importlib.import_module(f"anyop.{set_name}.{op.name}")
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
