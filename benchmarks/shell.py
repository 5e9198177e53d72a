"""Running a shell command, and measuring it."""

import shlex
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

_COMPILING = "compiling for this machine"  # what hapwec says on its first run


class CommandError(Exception):
    """A command failed. The message has the command and the end of what it printed."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident memory of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.{1 if self.seconds >= 10 else 2}f} s, {self.megabytes:.0f} MB"


def quote(*words: object) -> str:
    return shlex.join(map(str, words))


def shell(command: str, folder: Path, wrapper: Sequence[str] = ()) -> str:
    """Returns what the command printed on standard error."""
    done = subprocess.run(
        [*wrapper, "bash", "-e", "-o", "pipefail", "-c", command],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    if done.returncode:
        raise CommandError(f"{command}\n{done.stderr[-1000:]}")
    return done.stderr


def measure(command: str, folder: Path, cores: Sequence[int] = (), cold: bool = False) -> Cost:
    """Run `command`, pinned to `cores` if any. Unless `cold`, a run that compiled is repeated."""
    pin = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    with NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        # A direct child would inherit this process's peak memory; one of GNU time does not.
        said = shell(command, folder, [*pin, "time", "--format", "%M", "--output", report.name])
        cost = Cost(time.perf_counter() - start, int(report.read()) / 1024)
    return measure(command, folder, cores, True) if _COMPILING in said and not cold else cost
