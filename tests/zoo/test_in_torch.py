"""PyTorch's own kernels and ones written in it, which were not made with the budgets in mind."""

from pathlib import Path

from zoo import catalog

SOURCE = Path(__file__).with_name("in_torch.py")
DTYPES = ["f32", "bf16", "f16"]
ATTENTION = {"heads": 4, "kv_heads": 2, "q_len": 9, "kv_len": 130, "head_dim": 32}
SHAPES = {
    "attention": [ATTENTION, ATTENTION | {"kv_len": 3, "causal": "bottom_right"}],
    "matmul": [{"m": 16, "n": 24, "k": 512}, {"m": 20, "n": 20, "k": 2}],
    "rope": [{"heads": 2, "seq_len": 5, "head_dim": 64, "position": 30001}],
}
ROWS = [{"rows": 16, "cols": 512}, {"rows": 300, "cols": 3}]
# Each right kernel, with the faults that can be switched on in it.
WRITTEN = {
    "attention_math": [],
    "attention_eager": [],
    "attention_in_chunks": [
        "scores_capped",
        "scores_clamped",
        "weights_in_fp8",
        "log_sums_in_bf16",
        "parts_in_f16",
    ],
    "matmul_split": ["parts_in_f16", "result_clamped"],
    "softmax_by_logarithm": [],
    "softmax_by_hand": ["one_maximum_for_all_rows", "exponent_clamped"],
    "rmsnorm_by_hand": ["eps_as_floor", "mean_subtracted"],
    "layernorm_by_hand": ["mean_in_bf16"],
    "rope_by_halves": ["positions_in_f16"],
    "swiglu_by_hand": ["tails_cut"],
}
LONG = [1 << 19]
CLASSES = {"shape": [16], "dtype": "i64", "fill": {"integers": [0, 1000]}}
# A kernel, its tensors, another right way to compute it, and its faults.
CUSTOM = [
    ("gelu", {"x": [1 << 16], "out": [1 << 16]}, "library", ["by_tanh", "through_f16"]),
    ("running_sum", {"x": LONG, "out": LONG}, "in_order", ["exclusive"]),
    ("row_sum", {"x": [64, 4096], "out": [64]}, "in_order", ["drops_last", "through_bf16"]),
    ("row_softmax", {"x": [16, 1000], "out": [16, 1000]}, "in_order", ["drops_last"]),
    ("cross_entropy", {"x": [16, 1000], "target": CLASSES, "out": [16]}, "library", ["drops_last"]),
    (
        "convolution",
        {"x": [2, 16, 10, 10], "w": [8, 16, 3, 3], "out": [2, 8, 10, 10]},
        "library",
        ["through_f16", "edge_repeated"],
    ),
]


def written(name, **params):
    return {"kernel": f"{SOURCE}:call", "framework": "torch", "params": params | {"function": name}}


def op_cases(name, candidate, dtypes, shapes=None):
    function = candidate.get("params", {}).get("function") or candidate["kernel"].split(":")[-1]
    op = function.split("_")[0]
    return [
        {
            "name": f"{name}-{index}",
            "op": op,
            "params": params,
            "matrix": {"dtype": dtypes},
            "original": f"builtin:{op}_simple",
            "candidate": candidate,
        }
        | ({"intermediates": "storage"} if name.endswith("eager") else {})
        for index, params in enumerate(SHAPES.get(op, ROWS)[:shapes])
    ]


def custom_case(label, name, shapes, **params):
    tensors = {key: it if isinstance(it, dict) else {"shape": it} for key, it in shapes.items()}
    tensors["out"]["role"] = "output"
    return {
        "name": f"{label}-{name}",
        "op": "custom",
        "tensors": tensors,
        "reference": written(name),
        "candidate": written(name, **params),
    }


def assert_verdicts(results):
    """A case whose name starts with "right" must pass, and any other must fail on its values."""
    on_values = {"mismatch", "precision_loss", "non_finite"}
    misjudged = [
        catalog.explain(result)
        for result in results
        if not (
            result["status"] == "passed"
            if result["id"].startswith("right")
            else on_values & {finding["kind"] for finding in catalog.failures(result)}
        )
    ]
    assert results and not misjudged, "\n".join(misjudged)


def test_kernels_for_the_ops(kg):
    cases = op_cases("right-three_tf32", written("matmul_three_tf32"), ["f32"])
    for op in catalog.INPUTS:
        own = {"kernel": f"kernelgate.torch_kernels:{op}", "framework": "torch"}
        cases += op_cases(f"right-{op}", own, DTYPES)
    for name, faults in WRITTEN.items():
        cases += op_cases(f"right-{name}", written(name), DTYPES)
        for fault in faults:
            cases += op_cases(f"{fault}-{name}", written(name, fault=fault), DTYPES[:2], shapes=1)
    assert_verdicts(catalog.gate(kg, cases, "--threads", 1))


def test_custom_ops(kg):
    cases = []
    for name, shapes, way, faults in CUSTOM:
        witnessed = {"original": written(name)}
        cases.append(custom_case("right", name, shapes, way=way) | witnessed)
        cases += [custom_case(fault, name, shapes, fault=fault) | witnessed for fault in faults]
    assert_verdicts(catalog.gate(kg, cases, "--threads", 1))
