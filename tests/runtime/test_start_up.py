"""Most of a small job is its imports."""

import subprocess
import sys

import pytest

SLOW_TO_IMPORT = {"scipy.sparse", "scipy.linalg", "clevercsv", "bed_reader", "matplotlib"}


@pytest.mark.parametrize(
    "command", ["assemble", "haplotag", "stats", "compare", "sequences", "inspect"]
)
def test_a_command_does_not_import_the_libraries_of_others(command):
    code = f"import sys, hapwec_cli.commands.{command}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numba" in imported and not SLOW_TO_IMPORT & set(imported)
