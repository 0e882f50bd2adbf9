"""The op `decoder`: right kernels pass, and each planted fault is named where it first occurs."""

import hashlib
import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from placements import placement_ratios, speedup_of

NUMPY = f"{Path(__file__).with_name('faulty_decoder.py')}:decoder"
SMALL = {"layers": 4, "hidden": 48, "heads": 4, "kv_heads": 2, "head_dim": 16, "vocab": 96}
# Steps 0 to 2 prefill positions 0-9, 10-19 and 20-23; steps 3 to 7 decode positions 24 to 28.
RUN = {"prompt_len": 24, "chunk_size": 10, "new_tokens": 6}


def case(candidate="builtin:decoder_chunked", params=None, **others):
    params = {**SMALL, **RUN, **(params or {})}
    return {"op": "decoder", "params": params, "candidate": candidate, **others}


def faulty(fault):
    return {"kernel": NUMPY, "params": {"fault": fault}}


@pytest.mark.parametrize("candidate", ["builtin:decoder_simple", "builtin:decoder_chunked"])
def test_builtins_pass(kg, candidate):
    matrix = {
        "architecture": ["llama", "qwen3"],
        "dtype": ["f64", "f32", "f16", "bf16"],
        "chunk_size": [0, 1, 7],
    }
    variants = {
        "plain": {},
        "untied": {"params": {"untied": True, "capacity": 40, "kv_heads": 1}},
        "one_token": {"params": {"prompt_len": 1, "new_tokens": 1}},
        "laid_out": {
            "tensors": {
                "k_cache": {"order": [2, 0, 1, 3], "fill": {"constant": "nan"}},
                "wq": {"order": [0, 2, 1]},
                "w_up": {"dtype": "bf16"},
                "tokens": {"dtype": "i32"},
            }
        },
    }
    outcome = kg.gate(case(candidate, matrix=matrix, variants=variants))
    assert outcome.code == 0, outcome
    assert len(outcome.report["cases"]) == 96
    assert outcome.kinds("warning") == set()


def test_sides_may_take_different_steps(kg):
    original = {"kernel": NUMPY, "params": {"chunk_size": 1}}
    outcome = kg.gate(case(params={"new_tokens": 80}, original=original))
    assert outcome.code == 0, outcome
    sequence = outcome.case["sequence"]
    assert sequence["steps"] == sequence["steps_checked"] == 3 + 79
    assert len(sequence["tokens"]) == 80
    assert len(set(sequence["tokens"])) > 5
    assert set(outcome.report["pass_counts"].values()) == {1}


# The finding, and its step, stage, position, layer and output.
FAULTS = {
    "drops_last_of_chunk": ("unwritten_output", 1, "prefill", 19, 0, "k_cache"),
    "forgets_earlier_chunks": ("mismatch", 1, "prefill", 10, 1, "k_cache"),
    "one_layer": ("mismatch", 1, "prefill", 19, 2, "v_cache"),
    "old_slot": ("mismatch", 5, "decode", 5, 1, "k_cache"),
    "rope_restarts": ("mismatch", 1, "prefill", 10, 0, "k_cache"),
    "rope_late_in_decode": ("mismatch", 3, "decode", 24, 0, "k_cache"),
    "ten_bits": ("mismatch", 0, "prefill", 0, 0, "k_cache"),
    "one_logit": ("mismatch", 4, "decode", 25, None, "logits"),
    "second_best": ("mismatch", 2, "prefill", 23, None, "next_token"),
    "crashes": ("crash", 6, "decode", 27, None, None),
    "writes_weights": ("input_modified", 4, "decode", 25, None, None),
}


def test_faults_are_named_where_they_first_occur(kg):
    variants = {
        fault: {"candidate": faulty(fault)} for fault in ["none", "scribbles_ahead", *FAULTS]
    }
    outcome = kg.gate(case(params={"architecture": "qwen3"}, variants=variants))
    assert outcome.code == 1, outcome
    found = {}
    for result in outcome.report["cases"]:
        if where := result["sequence"].get("divergence"):
            (finding,) = result["findings"]
            assert finding["message"].startswith(f"step {where['step']} ({where['stage']}, ")
            place = map(where.get, ("step", "stage", "position", "layer", "output"))
            found[result["id"].split("=")[1][:-1]] = (finding["kind"], *place)
        assert result["status"] == ("failed" if where else "passed")
    assert found == FAULTS
    assert "step 1 (prefill, position 19, layer 2)" in outcome.stdout


def test_the_case_can_allow_less_precision(kg):
    variants = {
        "tf32": {"accumulate": "tf32"},
        "by_hand": {"tolerance": {"rtol": 0.05, "atol": 0.05}},
    }
    assert kg.gate(case(faulty("ten_bits"), variants=variants)).code == 0
    assert kg.gate(case(faulty("rope_restarts"), variants=variants)).stdout.count("mismatch") >= 2


def test_explore_finds_and_shrinks_a_fault_at_other_chunk_sizes(kg):
    outcome = kg.gate(
        case(faulty("rope_restarts"), {"chunk_size": 24, "new_tokens": 1}), "--explore"
    )
    assert outcome.kinds() == {"mismatch"}, outcome
    # A longer prompt, a decoded token and a shorter chunk each make a second step.
    assert len(outcome.case["findings"]) == 3
    for finding in outcome.case["findings"]:
        assert finding["stage"] == "explore"
        assert "layers=1" in finding["message"]


def test_a_budget_that_admits_anything_warns(kg):
    assert "insensitive_case" in kg.gate(case(params={"dtype": "f8e5m2"})).kinds("warning")


def test_a_wrong_original_only_warns(kg):
    outcome = kg.gate(case(original=faulty("one_layer")), timing=True)
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") - {"slower"} == {"mismatch"}
    assert "original" in outcome.case["timing"]


def test_a_near_tie_is_no_false_alarm(kg):
    # Tokens come in twins with the same logit, so every step is a tie.
    head = np.random.default_rng(0).normal(0, 0.15, (48, 48)).repeat(2, 0)
    np.save(kg.folder / "head.npy", head)
    twins = {"params": {"untied": True}, "tensors": {"lm_head": {"file": "head.npy"}}}
    outcome = kg.gate(case(faulty("other_twin"), original="builtin:decoder_simple", **twins))
    assert outcome.code == 0, outcome
    assert outcome.case["sequence"]["near_ties"] == [2, 3, 4, 5, 6, 7]

    outcome = kg.gate(case(faulty("either_twin"), **twins), timing=True)
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") == {"nondeterministic"}
    assert kg.gate(case(faulty("either_twin"), deterministic=True, **twins)).code == 1


def test_bitwise(kg):
    both = {"original": "builtin:decoder_simple", "bitwise": True}
    assert kg.gate(case(**both)).kinds() == {"not_bitwise"}
    whole = {"kernel": "builtin:decoder_simple", "params": {"chunk_size": 0}}
    assert kg.gate(case(whole, **both)).code == 0


def test_phases_follow_from_their_samples(kg):
    outcome = kg.gate(case(original=faulty("slow_decode")), timing=True)
    jsonschema.validate(
        outcome.report, json.loads((kg.root / "reports/report.schema.json").read_text())
    )
    timing = outcome.case["timing"]
    phases = timing["phases"]
    assert {name: phase["tokens"] for name, phase in phases.items()} == {
        "first_token": 24,
        "decode": 5,
        "total": 29,
    }
    assert phases["total"]["samples"] == timing["samples"]
    for first, rest, total in zip(*(phase["samples"] for phase in phases.values()), strict=True):
        assert first["candidate_ms"] + rest["candidate_ms"] == pytest.approx(total["candidate_ms"])
    for name, phase in phases.items():
        assert phase["speedup"] == pytest.approx(speedup_of(phase))
        rate = 1e3 * phase["tokens"] / phase["candidate"]["median_ms"]
        assert phase["candidate"]["tokens_per_second"] == pytest.approx(rate)
        assert "verdict" in phase
        assert name in outcome.stdout
    assert kg.run("verify", "report.json").code == 0
    phases["decode"]["speedup"] *= 2
    assert kg.run("verify", kg.write("edited.json", outcome.report)).code == 1


def test_one_slower_phase_fails_a_faster_total(kg):
    planted = case(faulty("slow_decode"), {"new_tokens": 2}, original=faulty("slow_prefill"))
    outcome = kg.gate(planted, timing=True)
    assert outcome.kinds() == {"slower"}, outcome
    assert outcome.case["findings"][0]["message"].startswith("decode is ")
    assert len(placement_ratios(outcome.case["timing"]["phases"]["decode"])) >= 3


@pytest.mark.parametrize(("fault", "kind"), [("tires", "mismatch"), ("remembers", "stale_result")])
def test_a_bad_timed_run_removes_every_timing(kg, fault, kind):
    outcome = kg.gate(case(faulty(fault), {"new_tokens": 4}), timing=True)
    assert outcome.kinds() == {kind}, outcome
    assert outcome.case["findings"][0]["stage"] == "timing"
    assert "timing" not in outcome.case


def test_prompts_are_listed_or_filed(kg):
    ids = [5, 90, 0, 17, 17]
    kg.write("in/ids.json", ids)
    kg.write("in/ids.txt", "5 90 0\r\n17 17 3 3\n")
    np.save(kg.folder / "in/ids.npy", np.array([ids], np.int32))
    prompts = {
        "listed": {"prompt": ids},
        "json": {"prompt_file": "ids.json"},
        "npy": {"prompt_file": "ids.npy"},
        "cut": {"prompt_file": "ids.txt", "prompt_len": 5},
    }
    variants = {name: {"params": params} for name, params in prompts.items()}
    outcome = kg.gate(
        kg.write("in/cases.json", case(params={"prompt_len": None}, variants=variants))
    )
    assert outcome.code == 0, outcome
    digests = [result["sequence"]["prompt_sha256"] for result in outcome.report["cases"]]
    assert digests == [hashlib.sha256(np.array(ids, np.int64).tobytes()).hexdigest()] * 4


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"kv_heads": 3}, "kv_heads to divide heads"),
        ({"head_dim": 5}, "even head_dim"),
        ({"new_tokens": 0}, "new_tokens to be from 1"),
        ({"capacity": 28}, "capacity of 29"),
        ({"prompt_len": None}, "prompt_file"),
        ({"prompt": [1, 2]}, "the prompt has 2 tokens"),
        ({"prompt": [1, 96], "prompt_len": None}, "token 1 of the prompt is 96"),
        ({"prompt": "Hello there"}, "tokenise"),
        ({"prompt_file": "absent.txt"}, "absent.txt"),
        ({"checkpoint": "Qwen/Qwen3-0.6B"}, "is not a folder"),
        ({"architecture": "gpt2"}, "one of llama, qwen3"),
    ],
)
def test_bad_cases_name_their_cause(kg, params, cause):
    outcome = kg.gate(case(params=params))
    assert outcome.code == 2, outcome
    assert "cases.json:1:" in outcome.stderr
    assert cause in outcome.stderr


def test_an_invalid_case_is_refused_by_the_builtins(kg):
    variants = {"heads": {"params": {"kv_heads": 3}}, "room": {"params": {"capacity": 26}}}
    assert kg.gate(case(expect="error", variants=variants)).code == 0
    assert kg.gate(case(expect="error")).kinds() == {"unexpected_success"}


def test_one_wrong_case_removes_the_timings_of_the_others(kg):
    cases = case(faulty("wrong_at_chunk_8"), {"new_tokens": 1}, matrix={"chunk_size": [24, 8]})
    results = kg.gate(cases, timing=True).report["cases"]
    assert [result["status"] for result in results] == ["passed", "failed"]
    assert not any("timing" in result for result in results)
    assert kg.run("verify", "report.json").code == 0


def tuning(candidate, held_out):
    defaults = case(
        candidate, {"new_tokens": 2}, tune={"chunk_size": [8, 24]}, tune_by="first_token"
    )
    return {
        "defaults": defaults,
        "cases": [{"name": "a"}, {"name": "b", "held_out": True, **held_out}],
    }


def test_the_shipped_case_tunes_four_chunk_sizes(kg):
    small = [f"--set={name}={value}" for name, value in {**SMALL, "layers": 1}.items()]
    outcome = kg.gate(kg.root / "cases/chunked_prefill.json", *small, command="tune", timing=True)
    assert outcome.kinds() <= {"slower"}, outcome
    cases = {result["id"]: result for result in outcome.report["cases"]}
    tuned = outcome.report["tuning"]
    medians = {
        setting["params"]["chunk_size"]: cases[setting["cases"][0]]["timing"]["phases"][
            "first_token"
        ]["candidate"]["median_ms"]
        for setting in tuned["settings"]
    }
    assert list(medians) == [32, 64, 128, 256]
    assert tuned["choice"] == {"chunk_size": min(medians, key=medians.get)}
    held_out = cases[tuned["held_out"][0]]
    assert held_out["sequence"]["steps"] == 512 // tuned["choice"]["chunk_size"] + 31
    assert len({result["sequence"]["prompt_sha256"] for result in cases.values()}) == 2


def test_a_wrong_chunk_size_is_never_chosen(kg):
    cases = tuning(faulty("wrong_at_chunk_8"), {"seed": 1})
    cases["defaults"]["params"]["new_tokens"] = 1
    tuned = kg.gate(cases, command="tune", timing=True).report["tuning"]
    assert [setting.get("rejected") for setting in tuned["settings"]] == ["mismatch", None]
    assert tuned["choice"] == {"chunk_size": 24}


def test_a_choice_that_is_slower_when_held_out_fails(kg):
    cases = tuning(faulty("slow_when_long"), {"params": {"prompt_len": 25}})
    cases["defaults"]["original"] = "builtin:decoder_simple"
    outcome = kg.gate(cases, command="tune", timing=True)
    assert outcome.code == 1, outcome
    assert outcome.kinds() == {"slower"}


def test_tuning_refuses_a_repeated_prompt_and_an_unknown_phase(kg):
    cases = tuning("builtin:decoder_chunked", {"seed": 1, "params": {"new_tokens": 5}})
    cases["defaults"]["params"]["prompt"] = list(range(24))
    outcome = kg.gate(cases, command="tune", timing=True)
    assert outcome.code == 2, outcome
    assert "identical" in outcome.stderr

    cases = tuning("builtin:decoder_chunked", {"seed": 1})
    cases["defaults"]["tune_by"] = "ttft"
    outcome = kg.gate(cases, command="tune", timing=True)
    assert outcome.code == 2, outcome
    assert "first_token, decode, total" in outcome.stderr


def test_probes_try_the_ends_of_the_vocabulary_and_another_eps(kg):
    wide = {"vocab": 4096}
    assert kg.gate(case(faulty("last_id_is_padding"), wide, probes=False)).code == 0
    outcome = kg.gate(case(faulty("last_id_is_padding"), wide))
    assert outcome.code == 1 and "with a prompt of the last ids: step 0" in outcome.stdout, outcome
    outcome = kg.gate(case(faulty("fixed_eps")), "--max-slowdown", "1000", timing=True)
    assert (outcome.code, outcome.kinds("warning")) == (0, {"ignored_param"}), outcome
    assert len(outcome.case["probes"]) == 4 and "timing" in outcome.case
