"""Print one table of time and peak memory."""

import argparse
import compileall
from collections.abc import Callable
from pathlib import Path

import hapwec_cli
from benchmarks import tools
from benchmarks.cases import add_folders
from benchmarks.shell import CommandError
from benchmarks.speed import tables
from benchmarks.speed.features import features_table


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
        one.add_argument("--cores", nargs="+", type=int, default=[1, 2])
    peers.add_argument(
        "--peers", nargs="*", choices=tools.PEERS, help="default: the fastest that can do the set"
    )
    part("startup", "--help, the demo, and the first run", tables.startup_table)
    features = part("features", "each feature, through the command and Python", features_table)
    features.add_argument("sets", type=Path, help="the folder that holds the sets")
    features.add_argument("--only", default="", help="the features whose names have this text")
    # An installed package has its bytecode, which a checkout may be told not to write.
    compileall.compile_dir(Path(hapwec_cli.__file__).parent, quiet=1)
    given = vars(parser.parse_args())
    try:
        print(given.pop("function")(**given))
    except CommandError as error:
        raise SystemExit(f"failed: {error}") from error


if __name__ == "__main__":
    main()
