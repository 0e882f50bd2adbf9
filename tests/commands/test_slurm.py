"""scripts/slurm-sweep on a real one-node Slurm, which with_slurm.sh starts and stops."""

import functools
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import waiting
from nights.team import CASES, Team
from plugins.knobs import case, over_sizes, prepared, verdicts

wait_until = functools.partial(waiting.wait_until, limit_s=240)


def skip_unless_slurm_can_run_apart():
    if os.geteuid() != 0:
        pytest.skip("needs root, to start Slurm")
    if not Path("/sys/fs/cgroup/systemd/tasks").exists():
        pytest.skip("under cgroup v2, slurmd would ask the machine's systemd for a cgroup")
    if socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
        pytest.skip("Slurm listens at the host name's address, which is not 127.0.0.1")
    if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged"))):
        pytest.skip("no Slurm: run scripts/setup tools")


@pytest.fixture
def slurm(kg, tmp_path_factory):
    """Runs a command as a client of the test's own Slurm, and gives what it prints."""
    skip_unless_slurm_can_run_apart()
    folder = tmp_path_factory.mktemp("slurm")
    env = {key: value for key, value in kg.env.items() if not key.startswith(("SLURM", "SBATCH"))}
    env |= {"SLURM_CONF": str(folder / "slurm.conf"), "KERNELGATE": str(kg.binary)}
    script = Path(__file__).with_name("with_slurm.sh")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["bash", script, folder], env=env, text=True, **pipes) as cluster:
        assert cluster.stdout.readline() == "ready\n"
        yield lambda *command: subprocess.check_output(
            command, cwd=kg.folder, env=env, text=True, timeout=60
        )


def test_an_array_with_a_requeued_task_merges_into_the_whole(kg, slurm):
    logged = {"log": "log"}
    cases = [
        over_sizes("right", range(1, 8), candidate=logged),
        case("wrong", 8, {**logged, "wrong": 1}),
        case("held", 9, {**logged, "hold": "hold"}),
    ]
    whole = kg.gate(cases, command="sweep").report
    once = prepared(kg)
    kg.write("log", "")
    hold = kg.write("hold", "")

    script = kg.root / "scripts/slurm-sweep"
    array, _ = slurm(script, "2", "night.json", "--", "cases.json", "--no-timing").split()
    shards = kg.folder / "night.json.shards"
    wait_until(lambda: " 9" in (kg.folder / "log").read_text())
    wait_until(lambda: len(list(shards.glob("*/*.journal"))) == len(list(shards.glob("*/*.json"))))
    (journal,) = shards.glob("*/*.journal")
    task = f"{array}_{journal.name.split('.')[0]}"
    slurm("scontrol", "requeue", task)  # which kills it
    wait_until(lambda: slurm("squeue", "-h", "-o%T", "-j", task).strip() == "PENDING")
    hold.unlink()
    # A node refuses a job that starts within the second in which it was killed.
    slurm("scontrol", "update", f"JobId={task}", "StartTime=now+3")
    wait_until(lambda: slurm("squeue", "-h") == "")

    assert verdicts(json.loads((kg.folder / "night.json").read_text())) == verdicts(whole)
    assert "resuming: 4 of 5" in (shards / f"{task.replace('_', '-')}.log").read_text()
    assert sorted(prepared(kg)) == sorted([*once, (0, 9)])
    assert not (shards / array).exists()


def test_a_night_is_added_to_the_history_once(kg, slurm):
    team = Team(kg, "a", "b")
    assert team.night().code == 0
    team.change("b", 400)
    script = kg.root / "scripts/slurm-sweep"
    slurm(script, "2", "night.json", "--", CASES, "--history", "nights", "--max-slowdown", "50")
    wait_until(lambda: slurm("squeue", "-h") == "")
    _, tonight = sorted((kg.folder / "nights").iterdir())
    cases = json.loads(tonight.read_text())["cases"]
    assert [(one["status"], "bisect" in one) for one in cases] == [
        ("passed", False),
        ("failed", True),
    ]
