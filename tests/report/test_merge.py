"""`merge` of reports that are made up; tests/commands/test_sweep.py merges real shards."""

import json

import pytest
from report.made_up import case, edited, failed_case, report


def shard(index, *cases):
    return report(
        *cases,
        shard={"index": index, "count": 2, "suite_sha256": "s"},
        kernels={"k.c:f": {"sha256": "k"}},
        case_files={f"/node{index}/cases.json": "c"},
        environment={"cpu": f"cpu{index}", "cores": 2},
        policy={"timing": True},
    )


def merge(kg, *reports):
    files = [kg.write(f"{i}.json", content) for i, content in enumerate(reports)]
    outcome = kg.run("merge", *files, "-o", "-")
    outcome.report = json.loads(outcome.stdout or "null")
    return outcome


def test_joins_cases_and_counts_again(kg):
    outcome = merge(kg, shard(2, failed_case("b")), shard(1, case("a")))
    assert (outcome.code, outcome.report["status"]) == (1, "failed")
    assert [one["id"] for one in outcome.report["cases"]] == ["a", "b"]
    assert outcome.report["pass_counts"]["candidate_vs_fp64_sample"] == 1
    assert outcome.report["environment"] == {"cpu": "cpu1; cpu2", "cores": 2}
    assert "shard" not in outcome.report


def test_a_missing_shard_exits_3(kg):
    outcome = merge(kg, shard(1, case("a")))
    assert (outcome.code, outcome.report["incomplete_reasons"]) == (3, ["missing shards: 2/2"])


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("kernels", {"k.c:f": {"sha256": "other"}}, "the kernel k.c:f differs"),
        ("case_files", {"cases.json": "other"}, "case files differ"),
        ("shard.suite_sha256", "other", "suites differ"),
        ("shard.count", 3, "2 and 3 ways"),
        ("shard.index", 1, "both hold shard 1/2"),
        ("shard.index", 7, "no shard 7/2"),
        ("cases.0.id", "a", "both hold the case a"),
        ("policy.timing", False, 'differ in "timing"'),
    ],
)
def test_refuses_what_does_not_belong_together(kg, path, value, cause):
    outcome = merge(kg, shard(1, case("a")), edited(shard(2, case("b")), path, value))
    assert (outcome.code, outcome.report) == (2, None)
    assert cause in outcome.stderr
