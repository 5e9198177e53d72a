"""The cache of compiled code, tried with a small kernel in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hapwec_cli

CALLEE = """
import numpy as np
from hapwec_cli.runtime.kernels import helper
STEPS = np.array([0, 1])
@helper
def step(value):
    return value + 1 * STEPS[1]
"""
CALLER = """
import logging
from hapwec_cli.callee import step
from hapwec_cli.runtime.kernels import kernel
@kernel
def twice(value):
    return step(step(value))
logging.basicConfig(level="INFO")
print(twice(5), twice(0.5))
"""
RIGHT = "7 2.5\n"
CACHE = Path("home", "cache", "hapwec", hapwec_cli.__version__)


@pytest.fixture(autouse=True)
def package(folder, monkeypatch):
    for name in ("hapwec_cli", "home", "tmp"):
        (folder / name).mkdir()
    shutil.copytree(Path(hapwec_cli.__file__).with_name("runtime"), "hapwec_cli/runtime")
    for name in ("__init__.py", "errors.py"):
        shutil.copy(Path(hapwec_cli.__file__).parent / name, Path("hapwec_cli", name))
    Path("hapwec_cli/callee.py").write_text(CALLEE)
    Path("hapwec_cli/caller.py").write_text(CALLER)
    monkeypatch.delenv("HAPWEC_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "home" / "cache"))
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))


def start():
    command = [sys.executable, "-B", "-W", "error", "-c", "import hapwec_cli.caller"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def compiles(process=None, expected=RIGHT):
    """Whether a run had to compile. Either way its result is right."""
    printed, said = (process or start()).communicate(timeout=400)
    assert printed == expected, said
    return "compiling" in said


def test_a_second_run_loads_and_nothing_is_written_to_the_install():
    before = set(os.listdir("hapwec_cli"))
    assert compiles() and not compiles()
    assert set(os.listdir("hapwec_cli")) == before and len(list(CACHE.iterdir())) == 2


def test_a_change_to_a_callee_or_its_table_in_another_file_is_seen_and_no_other():
    compiles()
    for old, new in [("+ 1", "+ 2"), ("0, 1", "0, 2")]:
        Path("hapwec_cli/callee.py").write_text(CALLEE.replace(old, new))
        assert compiles(expected="9 4.5\n")
    Path("hapwec_cli/callee.py").write_text(f"# a comment\nUNUSED = 1\n{CALLEE}")
    assert not compiles()


def test_the_last_bit_of_a_table_which_depends_on_the_processor_recompiles_nothing():
    for table, fresh in [("1.0", True), ("np.nextafter(1.0, 2)", False)]:
        Path("hapwec_cli/callee.py").write_text(CALLEE.replace("0, 1", f"0, {table}"))
        assert compiles(expected="7.0 2.5\n") == fresh


def test_damaged_entries_are_replaced():
    compiles()
    first, second = CACHE.iterdir()
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes().replace(b"\0\0", b"\0\1", 40))
    assert compiles() and not compiles()


def test_without_a_home_a_private_temporary_folder_is_used(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    assert compiles() and not compiles()
    (private,) = Path("tmp").iterdir()
    assert private.stat().st_mode & 0o777 == 0o700
    private.chmod(0o777)
    assert compiles()


def test_a_folder_that_anyone_can_write_to_is_not_trusted():
    compiles()
    CACHE.chmod(0o777)
    assert compiles()


@pytest.mark.skipif(os.getuid() == 0, reason="root can write anywhere")
def test_a_read_only_cache_is_used_and_what_it_lacks_is_kept_elsewhere():
    compiles()
    next(CACHE.iterdir()).unlink()
    CACHE.chmod(0o555)
    assert compiles() and not compiles()
    assert len(list(Path("tmp").glob("*/*"))) == 1


def test_jobs_that_start_at_once():
    assert any([compiles(process) for process in [start() for _ in range(4)]])
    assert not compiles() and len(list(CACHE.iterdir())) == 2
