"""Print one table of time and peak memory."""

import argparse
from collections.abc import Callable
from pathlib import Path

from benchmarks import tools
from benchmarks.cases import Case, add_folders, find_cases
from benchmarks.shell import CommandError
from benchmarks.speed import tables
from benchmarks.speed.ways import find_ways


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parts = parser.add_subparsers(required=True)

    def part(name: str, purpose: str, function: Callable[..., str]) -> argparse.ArgumentParser:
        added = parts.add_parser(name, help=purpose, description=purpose)
        added.set_defaults(function=function)
        return added

    peers = part("peers", "hapwec beside the peers and samtools", tables.peers_table)
    growth = part("growth", "hapwec on sets of several sizes", tables.growth_table)
    for one in peers, growth:
        add_folders(one)
        one.add_argument("--cores", nargs="+", type=int, default=[1])
    peers.add_argument(
        "--peers", nargs="*", choices=tools.PEERS, help="default: the fastest that can do the set"
    )
    part("startup", "--help, the demo, and the first run", tables.startup_table)
    for one in (
        part("ways", "every other way in, against its allowance", tables.ways_table),
        part("prepare", "make the files for `ways`, and time nothing", prepare),
    ):
        for name in "long", "short":
            one.add_argument(
                name, type=lambda folder: find_cases(folder)[0], help=f"simulated {name} reads"
            )
        one.add_argument("inputs", type=Path, help="a folder for the converted files")
    given = vars(parser.parse_args())
    try:
        print(given.pop("function")(**given))
    except CommandError as error:
        raise SystemExit(f"failed: {error}") from error


def prepare(long: Case, short: Case, inputs: Path) -> str:
    return "\n".join(f"ready: {way.name}" for way in find_ways(long, short, inputs))


if __name__ == "__main__":
    main()
