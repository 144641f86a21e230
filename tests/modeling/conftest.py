import pytest


@pytest.fixture(scope="session")
def tiny(deep):
    return deep
