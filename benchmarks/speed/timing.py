"""Fair timing of one command."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.shell import Cost, measure, quote, shell

MOST_RUNS, REPEAT_UNDER_SECONDS = 5, 3


def warm(files: Iterable[Path]) -> None:
    shell(quote("cat", *files), Path.cwd())


def first_cores(count: int) -> list[int]:
    allowed = sorted(os.sched_getaffinity(0))
    if count > len(allowed):
        raise SystemExit(f"{count} cores were asked for, and there are {len(allowed)}")
    return allowed[:count]


@cache
def timed(command: str, cores: int = 1, cold: bool = False) -> Cost:
    """The fastest run on the first `cores` cores. Only short runs, the noisy ones, are repeated."""
    costs: list[Cost] = []
    while len(costs) < MOST_RUNS and sum(cost.seconds for cost in costs) < REPEAT_UNDER_SECONDS:
        with TemporaryDirectory() as folder:
            costs.append(measure(command, Path(folder), first_cores(cores), cold))
    print(f"{min(costs)}: {command}", file=sys.stderr)
    return min(costs)
