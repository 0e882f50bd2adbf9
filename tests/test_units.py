"""The C++ tests, from every *_test.cpp."""

import pytest
from conftest import BUILD
from runner import googletest

PROGRAM = BUILD / "tests/unit_tests"


@pytest.mark.parametrize("name", googletest.names(PROGRAM))
def test_unit(name, tmp_path):
    googletest.run(PROGRAM, name, tmp_path)
