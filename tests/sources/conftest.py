import pytest
from clan import Clan


@pytest.fixture
def clan(folder):
    return Clan()
