"""Runs a GoogleTest program one test at a time, so that pytest's rules hold for each."""

import os
import subprocess
from xml.etree import ElementTree

import pytest


def names(program):
    listing = subprocess.check_output([program, "--gtest_list_tests"], text=True, timeout=60)
    found = []
    for line in listing.splitlines():
        if not line.startswith(" "):
            suite = line.partition(" ")[0]
        else:
            found.append(suite + line.split()[0])
    return found


def run(program, name, folder):
    report = folder / "googletest.xml"
    command = [program, f"--gtest_filter={name}", f"--gtest_output=xml:{report}"]
    code = subprocess.call(command, env={"RC_PARAMS": "seed=1", **os.environ})
    if code != 0 or not report.exists():
        pytest.fail(f"{name} failed, with exit status {code}", pytrace=False)
    (test,) = ElementTree.parse(report).iter("testcase")
    if test.get("status") != "run":
        pytest.skip("it is disabled")
    if (skipped := test.find("skipped")) is not None:
        pytest.skip(skipped.get("message").partition("\n")[2].strip())  # after the file and line
