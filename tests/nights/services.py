"""Runs the shell steps of action.yml and the templates in docs/ci, as each service would."""

import re
import shutil
import subprocess
import tarfile

import yaml
from conftest import ROOT

TEMPLATES = ROOT / "docs/ci"


def load(path):
    return yaml.safe_load(path.read_text())


def linked_package(kg):
    """A tarball whose command is the tests' own build."""
    link = tarfile.TarInfo("kernelgate-0/bin/kernelgate")
    link.type, link.linkname = tarfile.SYMTYPE, str(kg.binary)
    with tarfile.open(kg.folder / "package.tar.gz", "w:gz") as archive:
        archive.addfile(link)
    return kg.folder / "package.tar.gz"


class Job:
    """A shallow clone on a new machine. Only the cached folder outlives it."""

    def __init__(self, kg, origin, package, options="", **variables):
        self.folder, self.temporary = kg.folder / "job", kg.folder / "job-temp"
        self.cache, self.package, self.options = kg.folder / "cache", str(package), options
        for folder in (self.folder, self.temporary):
            shutil.rmtree(folder, ignore_errors=True)
        self.temporary.mkdir()
        # Git clones submodules from files only if it is told that it may.
        variables["GIT_ALLOW_PROTOCOL"] = "file"
        submodules = ["--recurse-submodules", "--shallow-submodules"]
        clone = ["git", "clone", "-q", "--depth=1", *submodules, origin.as_uri(), self.folder]
        self.env = {**kg.env, "TMPDIR": str(self.temporary), **variables}
        subprocess.run(clone, check=True, env=self.env)
        self.log = ""

    def shell(self, script, **variables):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.folder,
            env={**self.env, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.log += done.stdout
        return done.returncode

    def restore(self, name):
        if (self.cache / name).exists():
            shutil.copytree(self.cache / name, self.folder / name)

    def keep(self, name):
        if (self.folder / name).exists():
            shutil.copytree(self.folder / name, self.cache / name, dirs_exist_ok=True)

    def on_github(self, template, base=""):
        (job,) = load(TEMPLATES / f"github-{template}.yml")["jobs"].values()
        given = {"package": self.package, "options": self.options, "base": ""}
        inputs = {"history": "", **job["steps"][-1]["with"], **given}
        path = self.temporary / "path"
        path.touch()
        self.env |= {"RUNNER_TEMP": str(self.temporary), "GITHUB_PATH": str(path)}
        self.env["GITHUB_ACTIONS"] = "true"

        def expand(text):
            text = re.sub(r"\${{ github\.event\..* }}", base, text)
            return re.sub(r"\${{ inputs\.(\w+) }}", lambda found: inputs[found[1]], text)

        status = 0
        for step in load(ROOT / "action.yml")["runs"]["steps"]:
            tests = re.findall(r"inputs\.(\w+) ([=!])= ''", step["if"])
            if any((inputs[name] == "") != (sign == "=") for name, sign in tests):
                continue
            if status != 0 and "!cancelled()" not in step["if"]:
                continue
            if "run" in step:
                variables = {name: expand(value) for name, value in step["env"].items()}
                folders = [*path.read_text().splitlines(), self.env["PATH"]]
                status = self.shell(step["run"], PATH=":".join(folders), **variables)
            elif (
                "/cache/" in step["uses"]
                and inputs["history"]
                and "lookup-only" not in step["with"]
            ):
                action = self.restore if "restore" in step["uses"] else self.keep
                action(expand(step["with"]["path"]))
        return status

    def on_gitlab(self, template, base=""):
        jobs = load(TEMPLATES / "gitlab.yml")
        name = {"gate": "kernel-gate", "nightly": "kernel-sweep"}[template]
        job = jobs[".kernelgate"] | jobs[name]
        cached = [path for cache in job["cache"] for path in cache["paths"]]
        for path in cached:
            self.restore(path)
        status = self.shell(
            "\n".join(job["before_script"] + job["script"]),
            KERNELGATE_CASES="kernels/cases.json",
            KERNELGATE_PACKAGE=self.package,
            KERNELGATE_OPTIONS=self.options,
            CI_MERGE_REQUEST_DIFF_BASE_SHA=base,
        )
        for path in cached:
            self.keep(path)
        return status
