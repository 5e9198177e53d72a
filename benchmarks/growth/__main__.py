"""Print the time and peak memory of costly shapes, at their usual size and at ten times that."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.growth import phased_calls, piles, tagging
from benchmarks.growth.shape import Shape
from benchmarks.paper.markdown import table
from benchmarks.shell import Cost, measure
from benchmarks.tools import HAPWEC

SHAPES = {shape.name: shape for module in (phased_calls, tagging, piles) for shape in module.SHAPES}
GROWTH = 10


def run(shape: Shape, size: int) -> Iterator[tuple[Cost, float]]:
    """Each command's cost on one core, and the megabytes that it wrote."""
    with TemporaryDirectory() as name:
        shape.write(folder := Path(name), size)
        for command in shape.commands:
            cost = measure(f"{HAPWEC} {command}", folder, sorted(os.sched_getaffinity(0))[:1])
            outputs = list(folder.glob("out.*"))
            yield cost, sum(path.stat().st_size for path in outputs) / 1e6
            for path in outputs:
                path.unlink()


def rows(shape: Shape) -> Iterator[list[str]]:
    usual, large = (list(run(shape, shape.usual_size * times)) for times in (1, GROWTH))
    for command, (cost, _), (large_cost, written) in zip(shape.commands, usual, large, strict=True):
        name = [shape.name, f"{shape.usual_size:,} {shape.unit}", command.split()[0]]
        ratio = large_cost.seconds / cost.seconds
        yield [*name, str(cost), str(large_cost), f"{ratio:.1f}", f"{written:.1f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    chosen = [SHAPES[name] for name in parser.parse_args().shapes]
    header = ["shape", "usual size", "command", "usual", "ten times", "time ratio", "its output"]
    print(table(header, [row for shape in chosen for row in rows(shape)]))


if __name__ == "__main__":
    main()
