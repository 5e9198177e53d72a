import pytest

pytest.register_assert_rewrite("running", "toy")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder that is also the working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def toy():
    from toy import Toy

    return Toy()
