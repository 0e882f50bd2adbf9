"""Each way of installing, tried from an empty folder with nothing of the checkout in reach."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import jsonschema
import pytest
from conftest import BUILD, ROOT, Kernelgate
from docs.pages import blocks
from install.checkout import copy_checkout
from install.prebuilt import pip_environment
from nights.services import Job
from nights.team import Team

NOBODY = 65534

pytestmark = pytest.mark.skipif(Kernelgate.sanitized, reason="a sanitized build is not installed")
from_scratch = pytest.mark.skipif(
    "KERNELGATE_TEST_FROM_SCRATCH" not in os.environ,
    reason="it compiles everything again: set KERNELGATE_TEST_FROM_SCRATCH",
)


def run(*command, code=0, env=None, **options):
    done = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert done.returncode == code, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


def check_installation(prefix, folder, **user):
    command = prefix / "bin/kernelgate"
    folder.mkdir()
    folder.chmod(0o777)
    options = {"cwd": folder, "env": {"HOME": str(folder), "XDG_CACHE_HOME": ""}, **user}
    run(command, "init", **options)
    original = ("--original", "builtin:matmul_simple")
    run(command, "gate", "cases.json", *original, "--no-timing", "-o", "report.json", **options)
    report = json.loads((folder / "report.json").read_text())
    assert report["pass_counts"]["candidate_vs_original"] == len(report["cases"]) > 0

    cases = json.loads((folder / "cases.json").read_text())
    jsonschema.validate(cases, json.loads((folder / cases["$schema"]).read_text()))
    assert (prefix / "include/kernelgate/kernel.h").is_file()
    assert (prefix / "share/bash-completion/completions/kernelgate").stat().st_size > 0

    resources = Path(run(command, "paths", "python").strip()).parent
    assert resources == (prefix / "lib/kernelgate").resolve()
    for binary in (command, *resources.glob("kernelgate-*"), *resources.glob("*.so")):
        needs = run("ldd", binary) + run("readelf", "--dynamic", binary)
        assert "not found" not in needs
        assert f"{BUILD}/" not in needs


def check_python_kernel(prefix, folder):
    command = prefix / "bin/kernelgate"
    run(command, "init", folder, "--language", "python")
    run(command, "gate", folder / "cases.json", "--no-timing", "--python", sys.executable)


def check_first_screen(python, folder):
    """The README's line, and the plug-in, with the frameworks of the tests' own environment."""
    (first,) = (b for b in blocks((ROOT / "README.md").read_text()) if b.file == "first.py")
    (folder / "test_first.py").write_text(f"{first.text}\ndef test_it(kernelgate): pass\n")
    env = {"PYTHONPATH": sysconfig.get_path("purelib"), "PATH": "/usr/bin:/bin"}
    assert "1 passed" in run(python, "-m", "pytest", "test_first.py", env=env, cwd=folder)


def check_pip_installation(source, folder, env):
    environment = folder / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin/python"
    pip = (sys.executable, "-m", "pip")
    run(*pip, "install", "--ignore-installed", "--prefix", environment, source, env=env)
    check_installation(environment, folder / "empty")
    check_python_kernel(environment, folder / "python")
    script = """import importlib.metadata as m, kernelgate
print(callable(kernelgate.capture), "kernelgate", m.version("kernelgate"))"""
    version = run(environment / "bin/kernelgate", "--version")
    assert run(python, "-I", "-c", script) == f"True {version}"
    check_first_screen(python, folder)
    run(*pip, "--python", python, "uninstall", "--yes", "kernelgate")
    assert not [path for path in files_in(environment) if "kernelgate" in str(path)]


@pytest.fixture(scope="module")
def prefix():
    """An installation that has since been moved, where any user can read it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        run("cmake", "--install", BUILD, "--prefix", folder / "first", umask=0o022)
        yield (folder / "first").rename(folder / "outils installés")


def test_cmake_install_gives_every_part_and_may_be_moved(prefix, tmp_path):
    check_installation(prefix, tmp_path / "empty")
    check_python_kernel(prefix, tmp_path / "python")
    assert files_in(prefix / "lib/kernelgate") >= files_in(BUILD / "lib/kernelgate")


def test_installing_writes_nothing_into_the_build_tree(tmp_path):
    def stamps():
        return {path: (BUILD / path).stat().st_mtime_ns for path in files_in(BUILD)}

    before = stamps()
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    assert stamps() == before


def test_the_build_tree_loads_no_library_from_the_working_folder():
    (path,) = re.findall(
        r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "--dynamic", BUILD / "kernelgate")
    )
    assert "" not in path.split(":")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_an_ordinary_user_can_use_what_root_installed(prefix):
    check_installation(prefix, prefix.with_name("home"), user=NOBODY, group=NOBODY, extra_groups=[])


def test_find_package_registers_case_files_with_ctest(prefix, tmp_path):
    run(prefix / "bin/kernelgate", "init", tmp_path)
    right = (tmp_path / "kernel.c").read_text()
    (tmp_path / "wrong.c").write_text(right.replace("t < k;", "t < k - 1;"))
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(mine C)
        find_package(kernelgate 0.1 REQUIRED)
        enable_testing()
        foreach(name kernel wrong)
          add_library(${name} MODULE ${name}.c)
          target_link_libraries(${name} PRIVATE kernelgate::header)
          kernelgate_add_test(NAME ${name} CASES cases.json CANDIDATE ${name}:matmul
                              ORIGINAL builtin:matmul_simple OPTIONS --no-timing)
        endforeach()
        kernelgate_add_test(NAME plain CASES cases.json OPTIONS --only edges*)
        kernelgate_add_test(NAME nothing CASES cases.json OPTIONS --only none)
        kernelgate_add_test(NAME skipped CASES cases.json SKIP_INCOMPLETE OPTIONS --only none)
        kernelgate_add_test(NAME base CASES cases.json CANDIDATE kernel:matmul OPTIONS --base main)
    """)
    build = tmp_path / "build"
    run(
        "cmake",
        "-S",
        tmp_path,
        "-B",
        build,
        "-G",
        "Ninja",
        env={"PATH": f"{prefix}/bin:{os.environ['PATH']}"},
    )
    run("cmake", "--build", build)
    lines = run("ctest", cwd=build, code=8).replace("***", " ").splitlines()
    results = {
        words[3]: words[5]
        for words in map(str.split, lines)
        if words[1:2] == ["Test"] and words[0][0].isdigit()
    }
    assert results == {
        "kernel": "Passed",
        "wrong": "Failed",
        "plain": "Passed",
        "nothing": "Failed",
        "skipped": "Skipped",
        "base": "Failed",
    }
    assert "--base cannot be used" in run("ctest", "-V", "-R", "base", cwd=build, code=8)
    assert json.loads((build / "kernelgate/wrong.json").read_text())["status"] == "failed"


def package(generator, pattern, folder):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    (made,) = folder.glob(pattern)
    return made


def test_the_tarball_brings_the_libraries_that_another_machine_may_lack(tmp_path):
    run("tar", "-xf", package("TGZ", "*.tar.gz", tmp_path / "dist"), "-C", tmp_path)
    (unpacked,) = tmp_path.glob("kernelgate-*")
    check_installation(unpacked, tmp_path / "empty")
    for line in run("ldd", unpacked / "bin/kernelgate").splitlines():
        if line.split()[0].startswith(("libfmt", "libspdlog", "libhwy")):
            assert str(unpacked) in line


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_the_deb_names_its_libraries_and_reaches_the_systems_python(tmp_path):
    deb = package("DEB", "*.deb", tmp_path / "dist")
    assert "libc6" in run("dpkg-deb", "--field", deb, "Depends")
    assert "python3-cloudpickle" in run("dpkg-deb", "--field", deb, "Recommends")
    assert "__pycache__" in run("dpkg-deb", "--info", deb, "prerm")
    run("dpkg-deb", "--extract", deb, tmp_path / "root")
    usr = tmp_path / "root/usr"
    check_installation(usr, tmp_path / "empty")
    packages = {"PYTHONPATH": str(usr / "lib/python3/dist-packages")}
    run(sys.executable, "-c", "from kernelgate import capture", env=packages, cwd=tmp_path)


def test_a_wheel_gives_the_command_and_the_package(tmp_path):
    env = pip_environment(tmp_path / "prebuilt")
    run(sys.executable, "-m", "pip", "wheel", ROOT, "--wheel-dir", tmp_path, env=env)
    (wheel,) = tmp_path.glob("kernelgate-*-py3-none-linux_*.whl")
    check_pip_installation(wheel, tmp_path, env)


@pytest.mark.skipif(not shutil.which("unzip"), reason="run scripts/setup tools")
def test_the_ci_templates_install_a_wheel(kg):
    env = pip_environment(kg.folder / "prebuilt")
    run(sys.executable, "-m", "pip", "wheel", ROOT, "--wheel-dir", kg.folder, env=env)
    (wheel,) = kg.folder.glob("*.whl")
    team = Team(kg, "a", folder=kg.folder / "origin")
    base = team.save()
    team.change("a", 100, factor=3)
    assert Job(kg, team.folder, wheel).on_github("gate", base) == 1
    assert Job(kg, team.folder, wheel.as_uri()).on_gitlab("gate", base) == 1


@from_scratch
@pytest.mark.timeout(3600)
def test_a_release_needs_only_an_old_c_library(tmp_path):
    source = copy_checkout(tmp_path / "source")
    wheel, tarball = sorted(run(source / "scripts/release").split(), key=lambda n: "whl" not in n)
    assert "manylinux_2_28" in wheel
    check_pip_installation(source / wheel, tmp_path, {})
    run("tar", "-xf", source / tarball, "-C", tmp_path)
    check_installation(next(tmp_path.glob("kernelgate-*")), tmp_path / "unpacked")


@from_scratch
@pytest.mark.timeout(3600)
def test_pip_builds_and_installs_from_git(tmp_path):
    source = copy_checkout(tmp_path / "source")
    check_pip_installation(f"git+{source.as_uri()}", tmp_path, {"PIP_NO_CACHE_DIR": "1"})
