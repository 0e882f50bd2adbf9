"""Seeded forward_backward cases, with PyTorch's autograd as the candidate."""

import random
from pathlib import Path

from zoo import catalog

OPS = list(catalog.INPUTS)
LOWRANK = Path(__file__).resolve().parents[2] / "cases/lowrank_attention/kernels.py"
SIZES = {"m", "n", "k", "rows", "cols", "batch", "heads", "seq_len", "q_len"}
ONE_THREAD = ("--threads", "1")  # on tensors so small, PyTorch's other threads only spin
MASKS = ["none", "causal", "causal_alibi", "block_causal", "block_causal_alibi"]


def pytorch(op, **params):
    file = Path(__file__).with_name("pytorch.py")
    return {"kernel": f"{file}:kernel", "params": {"of": op, **params}, "framework": "torch"}


def against_builtin(op, params, **rest):
    return {
        "op": op,
        "mode": "forward_backward",
        "params": params,
        "original": f"builtin:{op}_simple",
        "candidate": pytorch(op),
    } | rest


def upstream(rank, draw):
    """Dense, permuted, broadcast as by a sum or a mean, or with odd values."""
    return draw.choice(
        [
            {},
            {},
            {},
            {"order": draw.sample(range(rank), rank)},
            {"strides": [0] * rank},
            {"strides": [0] * (rank - 1) + [1]},
            {"fill": draw.choice(catalog.FILLS)},
        ]
    )


def random_case(seed, dtypes, ops=OPS):
    draw = random.Random(seed)
    op, dtype = draw.choice(ops), draw.choice(dtypes)
    params = {
        name: value or (1 if name in SIZES else value)
        for name, value in catalog.random_params(op, draw).items()
    }
    tensors = catalog.random_tensors(op, draw)
    tensors["grad_out"] = upstream({"attention": 4, "rope": 4, "logsumexp": 1}.get(op, 2), draw)
    case = against_builtin(
        op, params | {"dtype": dtype}, name=f"{op}-{dtype}-{seed}", seed=seed, tensors=tensors
    )
    if params.get("mask") == "additive" and draw.random() < 0.5:
        full = [params[size] for size in ("batch", "heads", "q_len", "kv_len")]
        shape = [size if draw.random() < 0.7 else 1 for size in full][draw.choice([0, 0, 2, 3]) :]
        tensors["mask"] = {"shape": shape, "differentiable": True}
    if op == "attention":
        case["candidate"] = pytorch(op, math=draw.random() < 0.3)
    return case


def random_lowrank_case(seed, dtypes, form=None):
    draw = random.Random(seed)
    heads, length, dtype = draw.choice([1, 2, 3]), round(40 ** draw.random()), draw.choice(dtypes)
    params = {"batch": draw.choice([1, 2]), "seq_len": length, "heads": heads, "dtype": dtype}
    params |= {"d": heads * draw.choice([1, 2, 5, 16, 32]), "rank": draw.choice([1, 4, 16, 48])}
    params |= {"mask": draw.choice(MASKS), "block": draw.choice([2, 3])}
    params |= {"with_loss": draw.random() < 0.5, "with_cache": draw.random() < 0.5}
    params |= {"append": draw.randint(1, length)}
    return {
        "name": f"lowrank-{dtype}-{seed}",
        "op": "lowrank_attention",
        "mode": "forward_backward",
        "seed": seed,
        "params": params,
        "original": f"builtin:lowrank_attention_{draw.choice(['expanded', 'folded'])}",
        "candidate": {
            "kernel": f"{LOWRANK}:{form or draw.choice(['expanded', 'folded'])}",
            "params": {"backend": draw.choice(["manual", "sdpa"])},
        },
    }
