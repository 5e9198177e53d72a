import os

import pytest

pytest.register_assert_rewrite("running", "toy")
# Commands are to run as a user's do: with buffered output, and from bytecode.
for setting in "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE":
    os.environ.pop(setting, None)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder that is also the working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def toy():
    from toy import Toy

    return Toy()
