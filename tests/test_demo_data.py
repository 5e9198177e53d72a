"""The committed example is what its script makes."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("example", ["demo", "tetraploid"])
def test_the_script_reproduces_the_committed_example(example: str, tmp_path: Path) -> None:
    command = [sys.executable, "-m", f"benchmarks.simulation.{example}", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    for name in "ref.fa", "ref.fa.fai", "variants.vcf", "truth.vcf", "reads.bam":
        made, committed = (
            (folder / name).read_bytes() for folder in (tmp_path, ROOT / "data" / example)
        )
        if name.endswith(".bam"):  # the compressed bytes depend on the library that made them
            made, committed = gzip.decompress(made), gzip.decompress(committed)
        assert made == committed, name
