"""PyTorch's own ops as candidates, on the samples that its tests use. Each is its own reference."""

import functools
import pickle
import re
import warnings
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_unflatten

OPS = {op.full_name: op for op in op_db}
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
NAMES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.bool: "bool",
}
# They draw random numbers, leave memory as it is, or look at how it is laid out.
NO_FUNCTION_OF_VALUES = re.compile(
    r"rand|dropout|empty|bernoulli|multinomial|^normal|uniform|cauchy|exponential|geometric|rrelu"
    r"|fractional|lowrank|as_strided|resize|jiterator|sparse|hash_tensor|multi_head|^__"
)
# Their values must have some structure, or decide the result's shape, so they keep the sample's.
NEEDS_STRUCTURE = re.compile(
    r"argwhere|nonzero|unique|linalg|cholesky|^lu|solve|svd|qr|inverse|det|sorted|bucket|histogram"
)


@functools.cache
def _call_in(path):
    return pickle.loads(Path(path).read_bytes())


def _results(result):
    return [each for each in tree_flatten(result)[0] if isinstance(each, torch.Tensor)]


def call(file, **given):
    name, leaves, structure, names = _call_in(file)
    filled = [given[names[i]] if i in names else leaf for i, leaf in enumerate(leaves)]
    first, args, kwargs = tree_unflatten(filled, structure)
    return {f"out{i}": x for i, x in enumerate(_results(OPS[name](first, *args, **kwargs)))}


def _fill(op, tensor):
    if not tensor.is_floating_point() or NEEDS_STRUCTURE.search(op.name):
        return None
    low, high = getattr(op, "domain", (None, None))
    if low is None and high is None:
        return {"normal": [0, 2]} if (tensor < 0).any() else None
    low = high - 8 if low is None else low
    return {"uniform": [low + 0.01, low + 8 if high is None else high - 0.01]}


def _case(op, dtype_name, folder):
    torch.manual_seed(0)
    samples = [
        tree_flatten((sample.input, sample.args, sample.kwargs))
        for sample in op.sample_inputs("cpu", DTYPES[dtype_name])
    ]
    leaves, structure = max(samples, key=lambda one: sum(x.numel() for x in _results(one[0])))
    names = {i: f"in{i}" for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)}
    inputs = {name: leaves[i].contiguous().clone() for i, name in names.items()}
    first, args, kwargs = tree_unflatten(leaves, structure)
    outputs = _results(op(first, *args, **kwargs))
    if not inputs or not outputs or any(x.dtype not in NAMES for x in [*inputs.values(), *outputs]):
        return None
    stem = folder / f"{op.full_name}.{dtype_name}"
    save_file(inputs, f"{stem}.safetensors")
    rest = [None if i in names else leaf for i, leaf in enumerate(leaves)]
    Path(f"{stem}.pickle").write_bytes(pickle.dumps((op.full_name, rest, structure, names)))
    tensors = {}
    for name, tensor in inputs.items():
        fill = _fill(op, tensor)
        values = {"fill": fill} if fill else {"file": f"{stem}.safetensors:{name}"}
        tensors[name] = {"shape": tensor.shape, "dtype": NAMES[tensor.dtype], "clobbered": True}
        tensors[name] |= values
    for i, tensor in enumerate(outputs):
        tensors[f"out{i}"] = {"shape": tensor.shape, "dtype": NAMES[tensor.dtype], "role": "output"}
    kernel = {"kernel": f"{__file__}:call", "framework": "torch"}
    return {
        "name": stem.name,
        "op": "custom",
        "params": {"dtype": dtype_name, "file": f"{stem}.pickle"},
        "tensors": tensors,
        "reference": kernel,
        "candidate": kernel,
    }


def cases(folder):
    """For each op that takes both dtypes on the CPU, its largest sample in each."""
    warnings.simplefilter("ignore")
    for op in OPS.values():
        if NO_FUNCTION_OF_VALUES.search(op.full_name):
            continue
        if not set(DTYPES.values()) <= set(op.supported_dtypes("cpu")):
            continue
        try:
            pair = [_case(op, dtype_name, folder) for dtype_name in DTYPES]
        except (pickle.PicklingError, AttributeError, ValueError):  # a function among its arguments
            continue
        if all(pair):
            yield from pair
