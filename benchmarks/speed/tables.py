"""The tables: beside the peers, growth with size, start-up, and every way in."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pysam

from benchmarks import tools
from benchmarks.cases import Case, find_cases
from benchmarks.paper.markdown import table
from benchmarks.shell import quote
from benchmarks.speed.timing import timed, warm
from benchmarks.speed.ways import find_ways

DEMO = Path(__file__).resolve().parents[2] / "data/demo"
READING_ALLOWANCE = 1.5


def peers_table(cases: list[Case], cores: list[int], peers: list[str] | None) -> str:
    rows = [row for case in cases for row in _peer_rows(case, cores, peers)]
    header = ["set", "cores", "`samtools view -c`", "hapwec", "speed-up", "peer", "its run"]
    return table([*header, "hapwec / peer, time", "hapwec / peer, memory"], rows)


def _peer_rows(case: Case, cores: list[int], peers: list[str] | None) -> Iterator[list[str]]:
    with TemporaryDirectory() as folder:
        case = tools.unpacked(case, Path(folder))
        warm(case.input_files)
        installed = tools.installed(list(tools.PEERS) if peers is None else peers)
        able = [tool for tool in installed if tool.command(case, 1)]
        for count in cores:
            ours, counting = timed(tools.hapwec(case, count), count), ""
            if case.technology != "fragments":
                counting = f"{timed(_count_reads(case, count), count).seconds:.2f} s"
            speed_up = timed(tools.hapwec(case, cores[0]), cores[0]).seconds / ours.seconds
            row = [case.name, str(count), counting, str(ours), f"{speed_up:.2f}"]
            if not able:
                yield [*row, "none", "", "", ""]
            for tool in able[: 1 if peers is None else None]:
                theirs = timed(tool.command(case, count), count)
                ratios = (f"{one / other:.2f}" for one, other in zip(ours, theirs, strict=True))
                yield [*row, tool.name, str(theirs), *ratios]


def _count_reads(case: Case, cores: int) -> str:
    # -@ counts extra threads, but with any, the main thread stops inflating.
    threads = cores if cores > 1 else 0
    return "; ".join(quote("samtools", "view", "-c", "-@", threads, one) for one in case.read_files)


def growth_table(cases: list[Case], cores: list[int]) -> str:
    rows = []
    for case in cases:
        with pysam.AlignmentFile(str(case.read_files[0])) as reads:
            megabases = sum(reads.lengths) / 1e6
        gigabytes = sum(path.stat().st_size for path in case.read_files) / 1e9
        warm(case.input_files)
        for count in cores:
            cost = timed(tools.hapwec(case, count), count)
            sizes = [f"{megabases:.0f}", f"{gigabytes:.2f}"]
            rows.append(
                [case.name, *sizes, str(count), str(cost), f"{cost.seconds / gigabytes:.1f}"]
            )
    return table(["set", "genome, Mb", "BAM, GB", "cores", "hapwec", "seconds per GB"], rows)


def startup_table() -> str:
    demo = tools.hapwec(find_cases(f"{DEMO}:ont")[0], 1)
    costs = {
        "`hapwec --help`": timed(f"{tools.HAPWEC} --help"),
        "the demo": timed(demo),
        "the demo, with an empty kernel cache": timed(f"HAPWEC_CACHE_DIR=empty {demo}", cold=True),
    }
    return table(["run", "hapwec"], [[name, str(cost)] for name, cost in costs.items()])


def ways_table(long: Case, short: Case, inputs: Path) -> str:
    rows = []
    for way in find_ways(long, short, inputs):
        warm(way.files)
        cost, reading, plain = (timed(one) for one in (way.command, way.reading, way.plain))
        allowance = READING_ALLOWANCE * reading.seconds + plain.seconds
        seconds = (f"{value:.2f} s" for value in (reading.seconds, plain.seconds, allowance))
        rows.append(
            [way.name, str(cost), *seconds, "yes" if cost.seconds <= allowance else "**no**"]
        )
    return table(["way in", "hapwec", "reading", "plain run", "allowance", "within it"], rows)
