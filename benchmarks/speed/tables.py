"""The tables: beside the peers, growth with size, and start-up."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pysam

from benchmarks import tools
from benchmarks.cases import Case, find_cases
from benchmarks.paper.markdown import table
from benchmarks.shell import quote
from benchmarks.speed.timing import timed, warm

DEMO = Path(__file__).resolve().parents[2] / "data/demo"


def peers_table(cases: list[Case], cores: list[int], peers: list[str] | None) -> str:
    """A set that also has its reads as CRAM gets rows for those."""
    crams = [
        case._replace(name=f"{case.name}, CRAM", reads=case.reads.with_suffix(".cram"))
        for case in cases
        if case.reads and case.reads.with_suffix(".cram").exists()
    ]
    rows = [row for case in cases + crams for row in _peer_rows(case, cores, peers)]
    return table(["set", "cores", "reading alone", "hapwec", "peer", "its run", "speed-up"], rows)


def _peer_rows(case: Case, cores: list[int], peers: list[str] | None) -> Iterator[list[str]]:
    with TemporaryDirectory() as folder:
        installed = tools.installed(list(tools.PEERS) if peers is None else peers)
        able = [tool for tool in installed if tool.command(case, 1)][: None if peers else 1]
        if any(tool.name != "LongPhase" for tool in able):
            case = tools.unpacked(case, Path(folder))
        warm(case.input_files)
        for count in cores:
            ours, reading = timed(tools.hapwec(case, count), count), ""
            if count == 1 and case.technology != "fragments":
                reading = f"{timed(_count_reads(case)).seconds:.1f} s"
            row = [case.name, str(count), reading, str(ours)]
            if not able:
                yield [*row, "none", "", ""]
            for tool in able:
                theirs = timed(tool.command(case, count), count)
                yield [*row, tool.name, str(theirs), f"{theirs.seconds / ours.seconds:.2f}"]


def _count_reads(case: Case) -> str:
    """Of a CRAM, samtools counts records without decoding their bases unless it is told to."""
    options = []
    if case.read_files[0].suffix == ".cram":
        options = ["-T", case.reference, "--input-fmt-option", "decode_md=0", "-e", "mapq >= 0"]
    return "; ".join(quote("samtools", "view", "-c", *options, one) for one in case.read_files)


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
        "`hapwec compile`": timed(f"HAPWEC_CACHE_DIR=empty {tools.HAPWEC} compile", cold=True),
    }
    return table(["run", "hapwec"], [[name, str(cost)] for name, cost in costs.items()])
