"""Make the example in data/tetraploid: python -m benchmarks.simulation.tetraploid FOLDER"""

import sys
from pathlib import Path

from benchmarks.simulation.polyploid import Plan, make_set

EXAMPLE = Plan(ploidy=4, depth=40, length=30_000, contigs=1, diversity=0.002, seed=1)

if __name__ == "__main__":
    make_set(Path(sys.argv[1]), EXAMPLE, compress=False)
