"""Running a shell command, and measuring it."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple


class CommandError(Exception):
    """A command failed. The message has the command and the end of what it printed."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident memory of the largest process


def shell(command: str, folder: Path, wrapper: Sequence[str] = ()) -> None:
    done = subprocess.run(
        [*wrapper, "bash", "-e", "-o", "pipefail", "-c", command],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    if done.returncode:
        raise CommandError(f"{command}\n{done.stderr[-1000:].decode(errors='replace')}")


def measure(command: str, folder: Path, cores: Sequence[int] = ()) -> Cost:
    """Run `command`, pinned to `cores` if there are any."""
    pin = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    with NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        # A direct child would inherit this process's peak memory; one of GNU time does not.
        shell(command, folder, [*pin, "time", "--format", "%M", "--output", report.name])
        return Cost(time.perf_counter() - start, int(report.read()) / 1024)
