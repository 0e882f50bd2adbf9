"""Cases in which a few roundings decide a right kernel's whole error, so that none averages out."""

import random

from zoo import catalog

# A rounded operand of the scores moves every probability, so repeats matter most to these.
ROUND_THEIR_QUERY = [own for own in catalog.RIGHT if "rounded_q" in own.traits.split()]
BY_ROWS = [own for own in catalog.RIGHT if "rows" in catalog.USUAL_PARAMS[own.op]]
ONE_ROW = ["batch", "heads", "kv_heads", "q_len", "seq_len", "rows", "m"]


def input_shapes(op, params):
    def shape(*names):
        return [params[name] for name in names]

    if op == "attention":
        queries = shape("batch", "heads", "q_len", "head_dim")
        keys = shape("batch", "kv_heads", "kv_len", "head_dim")
        return {"q": queries, "k": keys, "v": keys, "grad_out": queries}
    if op == "matmul":
        return {"a": shape("m", "k"), "b": shape("k", "n")}
    if op == "rope":
        return {"x": shape("batch", "heads", "seq_len", "head_dim")}
    matrix = shape("rows", "cols")
    return {name: matrix[-rank:] for name, rank in catalog.INPUTS[op].items()} | {
        "grad_out": matrix
    }


def broadcast_strides(shape, axis):
    strides = [0] * len(shape)
    step = 1
    for other in reversed(range(len(shape))):
        if other != axis:
            strides[other] = step
            step *= max(1, shape[other])
    return strides


def repetitive_case(seed, specimens=catalog.RIGHT):
    """A random case in which each input is likely to have an odd fill or a broadcast axis."""
    case = catalog.random_case(seed, specimens) | {"probes": False, "tensors": {}}
    draw = random.Random(f"rep{seed}")
    for name, shape in input_shapes(case["op"], case["params"]).items():
        if name == "grad_out" and "mode" not in case:
            continue
        tensor = case["tensors"][name] = {}
        if draw.random() < 0.5:
            tensor["fill"] = draw.choice(catalog.FILLS)
        if draw.random() < 0.4:
            axis = draw.choice([len(shape) - 1, draw.randrange(len(shape))])
            tensor["strides"] = broadcast_strides(shape, axis)
    return case


def one_row_case(seed, specimens=catalog.RIGHT):
    """A random case cut to one row, whose first input is likely to be widely spread."""
    case = catalog.random_case(seed, specimens) | {"probes": False}
    case["params"] |= {name: 1 for name in ONE_ROW if name in case["params"]}
    first = next(iter(catalog.INPUTS[case["op"]]))
    deviation = random.Random(f"row{seed}").choice([1, 2, 4, 8])
    case["tensors"] = {first: {"fill": {"normal": [0, deviation]}}}
    return case


def many_rows_case(seed, specimens=BY_ROWS):
    """A random case with so many rows that an error which they share cannot pass as chance."""
    case = catalog.random_case(seed, specimens)
    draw = random.Random(f"many{seed}")
    case["params"] |= {"rows": draw.choice([32, 64, 128]), "cols": round(16 * 256 ** draw.random())}
    return case
