"""A month of a team's life, played through the CI templates by a test and by a benchmark."""

import json
import subprocess
from dataclasses import dataclass

from nights.services import Job, linked_package
from nights.team import Team, case


@dataclass
class Night:
    event: str
    expected: int | None  # the exit code; None where either colour would be right
    code: int
    commit: str
    report: dict
    log: str


class Month:
    """`creep` and `step` are factors, and `tolerated` is in percent. The services take turns."""

    def __init__(self, kg, source, creep, creeping_nights, step, tolerated):
        self.kg, self.package = kg, linked_package(kg)
        self.team = Team(kg, "a", "b", source=source, folder=kg.folder / "origin")
        self.creep, self.creeping_nights, self.step = creep, creeping_nights, step
        self.tolerated, self.options = tolerated, f"--max-slowdown {tolerated}"
        self.runner = {}
        self.nights, self.gates = [], []

    def job(self, template, turn, base=""):
        job = Job(self.kg, self.team.folder, self.package, self.options, **self.runner)
        return job, (job.on_github if turn % 2 else job.on_gitlab)(template, base)

    def night(self, event, expected):
        commit = self.team.save()
        job, code = self.job("nightly", len(self.nights))
        report = json.loads((job.folder / "kernelgate-results/report.json").read_text())
        assert (job.folder / "kernelgate-results/trends.html").exists(), job.log
        self.nights.append(Night(event, expected, code, commit, report, job.log))

    def gate(self, event, expected, base):
        job, code = self.job("gate", len(self.gates), base)
        self.gates.append(Night(event, expected, code, "", {}, job.log))
        return job.folder / "kernelgate-results/report.json"

    def accept(self, report):
        command = [self.kg.binary, "accept", report]
        subprocess.run(command, cwd=self.team.folder, check=True, capture_output=True)

    def play(self):
        team = self.team
        self.night("first", 0)
        self.night("quiet", 0)
        self.culprit = team.change("a", 100 * self.step)
        self.night("step", 1)
        self.night("not fixed", 1)
        team.write("kernels/b.c", "this is not C")
        self.night("broken", 2)
        team.edit("b", 100)
        self.night("builds again", 1)
        team.edit("a", 100)
        self.night("fixed", 0)
        self.play_creep()
        self.play_acceptance()
        team.set_cases(case("a"), case("b"), case("c", "b", n=8))
        self.night("case added", 0)
        team.set_cases(case("a"), case("c", "b", n=8))
        self.night("case removed", 0)
        team.set_cases(case("a"), case("c", "b", n=32))
        self.night("case changed", 0)
        team.edit("b", 100, factor=3)
        self.night("wrong", 1)
        team.edit("b", 100)
        self.night("right again", 0)
        team.edit("a", 100)
        self.night("speed-up", 0)
        team.edit("a", 100 * self.step)
        self.night("speed-up lost", 1)
        team.edit("a", 100)
        while len(self.nights) < 31:
            self.night("quiet", 0)
        return self

    def play_creep(self):
        for count in range(1, self.creeping_nights + 1):
            if count == self.creeping_nights // 2 + 1:
                self.runner = {"SLOW_RUNNER": "1"}
                self.options += " --threads 1"
            self.team.edit("b", 100 * self.creep**count)
            excess = self.creep**count / (1 + self.tolerated / 100)
            self.night("creep", 0 if excess < 1 else 1 if excess > 1.02 else None)
        self.team.edit("b", 100)
        self.night("creep undone", 0)

    def play_acceptance(self):
        team = self.team
        base = team.save()
        team.change("a", 100 * self.step)
        self.accept(self.gate("slower", 1, base))
        accepted = team.save()
        self.gate("accepted", 0, base)
        self.night("accepted", 0)
        team.change("a", 100 * self.step**2)
        self.gate("slower again", 1, accepted)
        self.night("slower again", 1)
        team.edit("a", 100 * self.step)
        self.night("back to what was accepted", 0)
