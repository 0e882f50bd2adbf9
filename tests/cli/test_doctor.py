import re


def test_it_says_what_runs_and_measures_the_machine(kg):
    outcome = kg.run("doctor", "--python", "no-such-python")
    assert outcome.code == 0, outcome
    for line in (
        r"c +yes: \S",
        r"cpp +yes: \S",
        r"python +no: .*no-such-python",
        r"cuda +(yes|no): \S",
        r"memory bandwidth +[\d.]+ GB/s",
        r"f32 arithmetic peak +[\d.]+ GFLOP/s",
        r"timing noise +.*% apart",
        r"against itself +.* pairs",
    ):
        assert re.search(rf"^  {line}", outcome.stdout, re.MULTILINE), line
