"""PyTorch's own backward kernels raise no false alarm."""

from zoo import catalog

from gradients import drawn

DTYPES = ["f32", "bf16", "f16"]
PLAIN = catalog.USUAL_PARAMS | {
    "attention": {
        "heads": 4,
        "kv_heads": 1,
        "q_len": 70,
        "kv_len": 70,
        "head_dim": 32,
        "causal": True,
    },
    "layernorm": {"rows": 64, "cols": 130},
}


def test_on_plain_and_random_cases(kg):
    plain = [drawn.against_builtin(op, PLAIN[op], matrix={"dtype": DTYPES}) for op in drawn.OPS]
    cases = plain + [drawn.random_case(seed, DTYPES) for seed in range(16)]
    outcome = kg.gate(cases, *drawn.ONE_THREAD)
    catalog.assert_all_pass(outcome.report["cases"])
    assert outcome.code == 0, outcome


def test_the_builtins_pass_in_every_dtype(kg):
    cases = [drawn.random_case(seed, catalog.FLOATS) for seed in range(100, 140)]
    for case in cases:
        case["candidate"] = case.pop("original")
    outcome = kg.gate(cases, *drawn.ONE_THREAD)
    catalog.assert_all_pass(outcome.report["cases"])
    assert outcome.code == 0 and "precision_loss" not in outcome.kinds("warning"), outcome
