"""A scratch copy of the repository."""

import shutil
import subprocess

import pytest
from conftest import ROOT


def copy_checkout(target):
    """Commits the working tree, as it is now, on the branch main of a new repository."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(listing, cwd=ROOT, capture_output=True, text=True, check=False)
    if listed.returncode != 0:
        pytest.skip("the sources are not a git checkout")
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    script = """git init -q -b main
        git config user.name test; git config user.email test@example.com
        git config commit.gpgsign false; git add -A; git commit -qm Copy"""
    subprocess.run(["sh", "-ec", script], cwd=target, check=True)
    return target
