"""`hapwec compile` reaches every kernel, and its code serves other machines."""

import os
import subprocess
import sys

import pytest
from running import refusal

import hapwec_cli

LEFT_OUT = """
import importlib, pkgutil, hapwec_cli
from hapwec_cli.commands.rehearsal.scenes import SCENES, play
from hapwec_cli.runtime import fingerprints, kernels
for scene in SCENES:
    play(scene)
for module in pkgutil.walk_packages(hapwec_cli.__path__, "hapwec_cli."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
assert len(kernels.KERNELS) > 50
# A kernel has a fingerprint once it, or a kernel that calls it, was looked up in the cache.
functions = {kernel.py_func for kernel in kernels.KERNELS} - set(fingerprints._known)
print(*sorted(f"{function.__module__}.{function.__name__}" for function in functions))
"""
SMALL_JOB = """
import logging, numpy, hapwec_cli
logging.basicConfig(level="INFO")
print(hapwec_cli.nuwec(numpy.ones((3, 3)), numpy.ones((3, 3)), 0.0).converged)
"""


def python(program, **env):
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == 0, done.stderr
    return done


def test_no_kernel_is_left_out():
    assert python(LEFT_OUT).stdout.split() == [], (
        "add a job to hapwec_cli/commands/rehearsal/scenes.py"
    )


def test_the_code_serves_another_processor_and_is_only_read(folder, monkeypatch):
    monkeypatch.setenv("HAPWEC_CACHE_DIR", "cache")
    monkeypatch.setattr("hapwec_cli.commands.compile.SCENES", ["completion"])
    filled = hapwec_cli.compile(threads=1)
    assert filled.parent == folder / "cache"
    before = {path: path.stat().st_mtime_ns for path in (filled, *filled.iterdir())}
    filled.chmod(0o555)
    for processor in ({}, {"NUMBA_CPU_NAME": "generic"}):
        assert "compiling" not in python(SMALL_JOB, **processor).stderr
    assert {path: path.stat().st_mtime_ns for path in (filled, *filled.iterdir())} == before


@pytest.mark.parametrize(
    "env, cause",
    [({"HAPWEC_CACHE_DIR": "/dev/null/x"}, "cannot write"), ({"NUMBA_DISABLE_JIT": "1"}, "JIT")],
)
def test_a_cache_that_cannot_be_filled_is_refused(env, cause):
    assert cause in refusal("compile", env=env)
