"""How many structural calls and repeats are phased, and how many wrongly.

Takes folders of `python -m benchmarks.simulation.structural`. A call is wrong if it disagrees with
the nearest true small call of its block. With --time, it also times the further files.
"""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pysam

from benchmarks.shell import measure, quote, shell
from benchmarks.tools import HAPWEC

KINDS = ("deletion", "insertion", "duplication", "inversion", "repeat, by Sniffles", "repeat")
NEAR = 500  # a call this close to an event is taken to describe it
REPEATS = 5  # of each timing, of which the least counts


def _calls(path: Path) -> Iterator[tuple[pysam.VariantRecord, tuple[int, ...], int | None]]:
    """Each heterozygous call that passed its FILTER, with its genotype and its block."""
    with pysam.VariantFile(str(path)) as records:
        for record in records:
            call = record.samples[0]
            if len(set(call["GT"]) - {None}) == 2 and set(record.filter) <= {"PASS"}:
                yield record, call["GT"], call.get("PS") if call.phased else None


def _true_genotype(record: pysam.VariantRecord, event: list[str]) -> tuple[int, ...]:
    kind, _, ref, *alleles = event
    if "TRID" in record.info:
        return tuple(map(record.alleles.index, alleles))
    if kind != "repeat":
        return tuple(int(allele != ref) for allele in alleles)
    misses = [abs(len(allele) - len(ref) - record.info.get("SVLEN", 0)) for allele in alleles]
    return tuple(int(miss == min(misses)) for miss in misses)


def score(folder: Path, small: Path, large: list[Path]) -> Counter[tuple[str, str]]:
    """By kind of event: the true heterozygous calls, those phased, and those wrong.

    The kind "false" has the homozygous events that were called heterozygous.
    """
    truth = {record.pos: genotype for record, genotype, _ in _calls(folder / "truth.vcf.gz")}
    anchors = [
        (block, record.pos, genotype == truth[record.pos])
        for record, genotype, block in _calls(small)
        if block and record.pos in truth
    ]
    events = [line.split("\t") for line in (folder / "events.tsv").read_text().splitlines()]
    counts: Counter[tuple[str, str]] = Counter()
    for record, genotype, block in (call for path in large for call in _calls(path)):
        event = min(events, key=lambda event: abs(int(event[1]) - record.pos))
        true = _true_genotype(record, event)
        if not -NEAR < record.pos - int(event[1]) < len(event[2]) + NEAR:
            continue
        if len(set(true)) == 1:
            counts["false", "calls"] += 1
            counts["false", "phased"] += block is not None
            continue
        kind = event[0] + ", by Sniffles" * (event[0] == "repeat" and "TRID" not in record.info)
        counts[kind, "calls"] += 1
        if near := [(abs(at - record.pos), same) for own, at, same in anchors if own == block]:
            counts[kind, "phased"] += 1
            counts[kind, "wrong"] += min(near)[1] != (genotype == true)
    return counts


def _row(name: str, tool: str, counts: Counter[tuple[str, str]]) -> str:
    cells = [
        "{} / {} / {}".format(*(counts[kind, what] for what in ("wrong", "phased", "calls")))
        if counts[kind, "calls"]
        else "cannot"
        for kind in KINDS
    ]
    false = "{} / {}".format(counts["false", "phased"], counts["false", "calls"])
    return f"| {' | '.join([name, tool, *cells, false])} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.structural", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="named for hifi, if they are")
    parser.add_argument("--time", action="store_true")
    given = parser.parse_args()
    print(f"| Set | Tool | {' | '.join(KINDS)} | false |\n{'|---' * (3 + len(KINDS))}|")
    for folder in map(Path.resolve, given.folders):
        reads, calls, sv, repeats = (
            quote(folder / name)
            for name in ("reads.bam", "variants.vcf.gz", "sv.vcf", "repeats.vcf")
        )
        with TemporaryDirectory() as name:
            work = Path(name)
            plain = f"{HAPWEC} assemble {reads} {calls} --threads 1 -o small.vcf"
            with_sv = f"{plain} --also {sv} sv.vcf"
            shell(f"{with_sv} --also {repeats} repeats.vcf", work)
            counts = score(folder, work / "small.vcf", [work / "sv.vcf", work / "repeats.vcf"])
            print(_row(folder.name, "hapwec", counts))
            if shutil.which("longphase"):
                options = (
                    f"-r {quote(folder / 'ref.fa')} --{'pb' if 'hifi' in folder.name else 'ont'}"
                )
                shell(
                    f"longphase phase -s {calls} --sv-file {sv} -b {reads} {options} --indels", work
                )
                counts = score(folder, work / "result.vcf", [work / "result_SV.vcf"])
                print(_row(folder.name, "LongPhase", counts))
            for label, command in [("small calls", plain), ("with sv.vcf", with_sv)] * given.time:
                print(f"{label}: {min(measure(command, work) for _ in range(REPEATS))}")


if __name__ == "__main__":
    main()
