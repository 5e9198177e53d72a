"""Kernels give the same result as Python, under plain njit, and without libdeflate's symbols."""

import re
from pathlib import Path

import pytest
from running import succeed
from test_compile import python

import hapwec_cli
from hapwec_cli import HapwecError
from hapwec_cli.formats.files import bgzf
from hapwec_cli.formats.files.binary import as_array

DEMO = Path(__file__).parents[2] / "data/demo"
UNTESTED_NUMBA = f"""
import numba
numba.__version__ = "0.99.0"
from contextlib import ExitStack
from hapwec_cli.formats.bam.alignments import open_reads
from hapwec_cli.runtime.workers import Workers
with ExitStack() as cleanup:
    reads = open_reads("{DEMO}/reads.bam", None, cleanup)
    print([(len(part.data), part.first, part.last) for part in reads.all_records(Workers(1))])
"""


def test_the_demo_is_the_same_without_the_compiler():
    command = "assemble", DEMO / "reads.bam", DEMO / "variants.vcf", "-r", DEMO / "ref.fa"
    compiled = succeed(*command).stdout
    assert compiled.count("|") > 40
    assert succeed(*command, env={"NUMBA_DISABLE_JIT": "1"}).stdout == compiled


def test_another_numba_falls_back_to_plain_njit():
    plain, tuned = python(UNTESTED_NUMBA), python(UNTESTED_NUMBA.replace("0.99.0", "0.68.0"))
    assert plain.stdout == tuned.stdout != "[]\n"
    assert "not the tested release" in plain.stderr and not tuned.stderr


def test_one_module_reaches_into_numba():
    inner = re.compile(r"^\s*(from|import) (llvmlite|numba\.(?!extending import register))", re.M)
    sources = Path(hapwec_cli.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if inner.search(path.read_text())] == [
        "numba_internals.py"
    ]


def test_a_deflate_wheel_that_exports_nothing(monkeypatch):
    assert bgzf.external_function(bgzf._LIBRARY, "no_such_symbol", int, 0) is None
    monkeypatch.setattr(bgzf, "_gunzip", None)
    content = bytes(range(256)) * 1000
    blocks = bytearray(bgzf.compress(content) + bgzf.EOF_BLOCK)
    assert bgzf.inflate(as_array(blocks), "file", 5)[5:].tobytes() == content
    blocks[-len(bgzf.EOF_BLOCK) - 8] ^= 1  # the checksum
    with pytest.raises(HapwecError, match="corrupt"):
        bgzf.inflate(as_array(blocks), "file")
