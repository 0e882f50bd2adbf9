"""What the tests of kernelgate.check share."""

import os

import pytest
import torch
from conftest import BUILD


@pytest.fixture(autouse=True)
def same_driver(monkeypatch, cache_home):
    """With the same variables in every test, one driver serves them all."""
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "")
    torch.manual_seed(0)


def failures(result):
    return {finding.kind for finding in result.findings if finding.severity == "failure"}


def case_of(result):
    return result.report["cases"][0]
