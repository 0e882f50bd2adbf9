import pytest
from repository import Repository


@pytest.fixture
def repo(kg):
    return Repository(kg)
