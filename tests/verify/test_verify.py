"""--save keeps what verify needs to work a report out again, and any edit is named."""

import hashlib
import json
import shutil

import doubling
import pytest
from plugins import knobs
from safetensors.numpy import load_file
from verify.checks import check_agrees, edited, named, saved_file, verify

MATMUL = {
    "name": "product",
    "op": "matmul",
    "params": {"m": 9, "n": 17, "k": 33},
    "original": "builtin:matmul_simple",
    "candidate": "builtin:matmul_tiled",
}
ATTENTION = {
    "op": "attention",
    "params": {"heads": 4, "kv_heads": 2, "q_len": 5, "kv_len": 70, "head_dim": 16},
    "original": "builtin:attention_simple",
    "candidate": "builtin:attention_flash",
}
TIMED = ("--max-slowdown", "1000", "--time-budget", "20")


def leaves(value, path=()):
    if isinstance(value, (dict, list)):
        keys = value if isinstance(value, dict) else range(min(len(value), 2))
        for key in keys:
            yield from leaves(value[key], (*path, key))
    else:
        yield path, value


def test_the_ops_agree_in_every_form(kg):
    forms = {
        "sampled": {"params": {"q_len": 1500, "kv_len": 300, "head_dim": 64, "dtype": "bf16"}},
        "f64": {"params": {"dtype": "f64"}, "candidate": "builtin:attention_simple"},
        "ragged": {"params": {"batch": 3, "ragged": True}},
        "strided": {
            "params": {"mask": "bool"},
            "tensors": {"k": {"order": [0, 2, 1, 3]}, "mask": {"strides": [0, 0, 70, 1]}},
        },
        "overlapping": {"tensors": {"k": {"strides": [0, 8, 1, 1]}}},
        "empty": {"params": {"q_len": 0}},
        "refused": {"params": {"heads": 5}, "expect": "error"},
        "lax": {"tolerance": {"atol": 100}},
        "../é *": {"seed": 2**63 - 1},
    }
    gated = kg.gate([{**ATTENTION, "variants": forms}, MATMUL], "--save", "kept", "--threads", "2")
    assert gated.code == 0, gated
    assert len(list((kg.folder / "kept").iterdir())) == len(forms) + 1
    check_agrees(kg, gated)


@pytest.mark.parametrize("name", ["top_k", "quantised_dot", "add_rmsnorm"])
def test_a_custom_case_needs_none_of_its_kernels(kg, name):
    source = shutil.copytree(kg.root / "cases/examples" / name, kg.folder / "source")
    gated = kg.gate(source / "cases.json", "--save", "kept")
    assert gated.code == 0, gated
    shutil.rmtree(source)
    check_agrees(kg, gated)


def test_a_reference_that_ran_in_parts(kg):
    kg.write("k.py", "def twice(x):\n return 2 * x\n")
    large = {"shape": [3000, 100], "sample_axis": 0}
    tensors = {"x": large, "out": {**large, "role": "output"}}
    case = doubling.case("k.py:twice", reference="k.py:twice", tensors=tensors)
    gated = kg.gate(case, "--save", "kept")
    assert "reference_1_indices" in load_file(saved_file(kg, gated.case))
    check_agrees(kg, gated)


def test_saved_tensors_are_plain_safetensors(kg):
    result = kg.gate(MATMUL, "--save", "kept").case
    tensors = load_file(saved_file(kg, result))
    assert {key: hashlib.sha256(t.tobytes()).hexdigest() for key, t in tensors.items()} == {
        **{f"input.{name}": tensor["sha256"] for name, tensor in result["inputs"].items()},
        **{f"{side}.out": digest for side, digest in result["outputs"]["out"]["sha256"].items()},
    }


def test_a_changed_byte_is_named(kg):
    file = saved_file(kg, kg.gate(MATMUL, "--save", "kept").case)
    content = file.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    places = {f"tensor {k}": start + v["data_offsets"][0] for k, v in header.items() if "." in k}
    assert len(places) == 4
    in_header = [("saved", at) for at in (0, 9, content.index(b"matmul_tiled"))]
    for field, at in [*places.items(), *in_header]:
        file.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        outcome = verify(kg)
        assert (outcome.code, named(outcome)) == (1, {field}), outcome
        assert file.name in outcome.stdout
    for damage in lambda: file.write_bytes(content[:-1]), file.unlink:
        damage()
        assert named(verify(kg)) == {"saved"}


@pytest.mark.parametrize("flags", [("--save", "kept"), ()], ids=["saved", "unsaved"])
def test_every_edited_figure_is_found(kg, flags):
    report = kg.gate(MATMUL, *TIMED, *flags, timing=True).report
    assert verify(kg).code == 0
    figures = [
        (path, value)
        for key in ("cases", "pass_counts")
        for path, value in leaves(report[key], (key,))
        if not isinstance(value, str)
    ]
    assert len(figures) > 70
    for path, value in figures:
        other = not value if isinstance(value, bool) else value + 1
        if isinstance(value, float):
            other = value * (1 + 1e-12) or 1e-30
        assert verify(kg, edited(report, path, other)).code == 1, path


def test_an_edit_is_named_by_its_field(kg):
    report = kg.gate(MATMUL, *TIMED, "--save", "kept", timing=True).report
    for field, value in {
        "outputs.out.candidate_vs_fp64_sample.relative_l2": 1e-9,
        "outputs.out.candidate_vs_original.max_abs": 0.5,
        "outputs.out.bitwise_equal": not report["cases"][0]["outputs"]["out"]["bitwise_equal"],
        "timing.speedup": 1000,
        "timing.verdict": "slower",
        "timing.original.q3_ms": 1000,
        "timing.samples": [{"candidate_ms": -1}] * 99,
        "params.k": 34,
        "status": "failed",
    }.items():
        outcome = verify(kg, edited(report, ("cases", 0, *field.split(".")), value))
        assert (outcome.code, named(outcome)) == (1, {field}), outcome
        assert field in outcome.stdout and "product" in outcome.stdout
    for field, value in {"status": "failed", "manifest_sha256": "0" * 64}.items():
        assert named(verify(kg, {**report, field: value})) == {field}


@pytest.mark.parametrize(
    ("factor", "more", "flags"),
    [
        ("2.5", {}, ()),
        ("i ? 2 : 0.0 / 0.0", {}, ()),
        ("2.0000002f", {"bitwise": True}, ()),
        ("2.5", {"known_failure": {"kind": "mismatch", "reason": "later"}}, ()),
        ("2", {"tolerance": {"atol": 99}}, ("--fail-on", "insensitive_case")),
    ],
)
def test_findings_follow_from_the_tensors(kg, factor, more, flags):
    kg.write("old.c", doubling.c_source())
    kg.write("new.c", doubling.c_source(factor))
    case = doubling.case("new.c:twice", original="old.c:twice", **more)
    gated = kg.gate(case, "--save", "kept", *flags)
    assert gated.code == (0 if "known_failure" in more else 1), gated
    check_agrees(kg, gated)
    gated.case.update(findings=[], status="passed")
    del gated.case["figures_sha256"]
    assert "findings" in named(verify(kg, {**gated.report, "status": "passed"}))


@pytest.mark.parametrize("fault", ["if (i < 60) out[i]", "*(volatile int*)0 = 1, out[i]"])
def test_faults_that_only_a_kernel_can_show_are_accepted(kg, fault):
    kg.write("old.c", doubling.c_source())
    kg.write("new.c", doubling.c_source().replace("out[i]", fault))
    gated = kg.gate(doubling.case("new.c:twice", original="old.c:twice"), "--save", "kept")
    assert gated.kinds() in ({"unwritten_output"}, {"crash"}), gated
    check_agrees(kg, gated)


def test_a_report_that_another_tool_has_rewritten_still_agrees(kg):
    report = kg.gate(MATMUL, *TIMED, "--save", "kept", timing=True).report
    report["cases"][0]["timing"]["added_later"] = 1
    text = json.dumps({**report, "status": "PASSED"}, sort_keys=True, indent=1)
    assert verify(kg, "\ufeff" + text.replace(".0,\n", ",\n")).code == 0


def test_where_the_folder_is_looked_for(kg):
    kg.gate(MATMUL, "--save", kg.folder / "kept")
    (kg.folder / "artifacts").mkdir()
    (kg.folder / "kept").rename(kg.folder / "artifacts/kept")
    shutil.copy(kg.folder / "report.json", kg.folder / "artifacts")
    assert "recomputed 1 from saved tensors" in kg.run("verify", "artifacts/report.json").stdout
    lost = verify(kg)
    assert lost.code == 3 and "--saved" in lost.stdout
    assert verify(kg, None, "--saved", "artifacts/kept").code == 0
    assert verify(kg, None, "--saved", "nowhere").code == 2
    kg.gate(MATMUL)
    assert verify(kg, None, "--saved", "artifacts/kept").code == 3


def test_bad_arguments_exit_2(kg):
    outcome = kg.gate(MATMUL, "--save", kg.write("file", "") / "below")
    assert outcome.code == 2 and "--save" in outcome.stderr
    assert "not a kernelgate report" in verify(kg, MATMUL).stderr


def test_gradients(kg):
    gated = kg.gate({**MATMUL, "mode": "forward_backward"}, "--save", "kept")
    assert set(gated.case["outputs"]) == {"out", "grad_a", "grad_b"}, gated
    check_agrees(kg, gated)


def test_a_tuning_is_chosen_again(kg):
    costs = {"spin_us": 1500, "spin_us_at_2": 100, "wrong_at_3": 1}
    common = {"candidate": costs, "original": {"spin_us": 500}, "tune": {"tile": [1, 2, 3]}}
    cases = [knobs.case("tuning", 64, **common), knobs.case("later", 65, held_out=True, **common)]
    gated = kg.gate(cases, "--time-budget", "60", "--save", "kept", command="tune", timing=True)
    assert gated.report["tuning"]["choice"] == {"tile": 2}, gated
    check_agrees(kg, gated)
    for path, value in {
        ("tuning", "choice", "tile"): 1,
        ("tuning", "confirmed"): False,
        ("tuning", "settings", 0, "score"): 1e-3,
        ("tuning", "settings", 2, "rejected"): "",
    }.items():
        assert named(verify(kg, edited(gated.report, path, value))) == {".".join(map(str, path))}


def test_shards_share_a_folder_and_a_resumed_sweep_fills_it(kg):
    kg.write("cases.json", {**MATMUL, "params": {"m": 3, "n": 5}, "matrix": {"k": [1, 2, 4, 8]}})
    for shard in 1, 2:
        sweep = ["sweep", "cases.json", "--no-timing", "--shard", f"{shard}/2", "-o", shard]
        assert kg.run(*sweep).code == 0
        assert kg.run(*sweep, "--resume", "--save", "kept").code == 0
    merged = kg.run("merge", 1, 2, "-o", "report.json")
    merged.report = json.loads((kg.folder / "report.json").read_text())
    check_agrees(kg, merged)
