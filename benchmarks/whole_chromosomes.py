"""Accuracy, time and calibration of `--ped`, `--panel` and `--scaffold`, beside the peers on PATH.

A folder holds variants.vcf.gz, truth.vcf.gz and BAM files, with any of trio.ped, panel.vcf.gz,
scaffold.vcf.gz and a map. The peers are WhatsHap for a pedigree, and WhatsHap followed by SHAPEIT4
for a panel.
"""

import argparse
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pysam

from benchmarks.accuracy import MEASURES, scores_cell
from benchmarks.calibration import outcomes_of
from benchmarks.paper.markdown import table
from benchmarks.shell import measure, quote
from benchmarks.tools import HAPWEC, OUTPUT

BANDS = (0, 6, 10, 20, 30)


class Run(NamedTuple):
    name: str
    options: list[object]
    reads: list[Path]
    samples: list[str]  # to score


def find_runs(folder: Path) -> Iterator[Run]:
    reads = sorted(folder.glob("*.bam"))
    with pysam.VariantFile(str(folder / "truth.vcf.gz")) as truth:
        samples = list(truth.header.samples)
    panel = ["--panel", folder / "panel.vcf.gz"]
    panel += [word for path in folder.glob("map.txt*") for word in ("--map", path)]
    if (ped := folder / "trio.ped").exists():
        if len(reads) > 1:
            yield Run("--ped, the child's reads", ["--ped", ped], reads[:1], samples[:1])
        yield Run("--ped, all reads", ["--ped", ped], reads, samples[:2])
    elif (folder / "panel.vcf.gz").exists():
        yield Run("--panel", panel, reads, samples)
    if (scaffold := folder / "scaffold.vcf.gz").exists():
        yield Run("--scaffold", ["--scaffold", scaffold], reads, samples)
        yield Run("--scaffold --panel", ["--scaffold", scaffold, *panel], reads, samples)


def peer_command(folder: Path, run: Run) -> str | None:
    if "--scaffold" in run.options or not shutil.which("whatshap"):
        return None
    reference = next(folder.glob("ref.fa"), None)
    whatshap = ["whatshap", "phase", *(["-r", reference] if reference else ["--no-reference"])]
    inputs = [folder / "variants.vcf.gz", *run.reads]
    if "--ped" in run.options:
        return quote(*whatshap, *run.options, "-o", OUTPUT, *inputs)
    if not shutil.which("shapeit4"):
        return None
    with pysam.TabixFile(str(inputs[0])) as calls:
        contigs = calls.contigs
    steps = [quote(*whatshap, "--ignore-read-groups", "-o", "reads.vcf.gz", *inputs)]
    steps.append("bcftools index -f reads.vcf.gz")
    for contig in contigs:
        # SHAPEIT4 takes every line of its map to be of the one contig.
        only = f'NR == 1 || $2 == "{contig}" || "chr" $2 == "{contig}"'
        steps.append(f"zcat -f {quote(run.options[-1])} | awk {quote(only)} > map")
        options = ["--reference", run.options[1], "--region", contig, "-O", f"{contig}.vcf.gz"]
        steps.append(
            f"shapeit4 -I reads.vcf.gz --map map --sequencing --use-PS 0.0001 {quote(*options)}"
        )
    parts = [f"{contig}.vcf.gz" for contig in contigs]
    return "; ".join([*steps, quote("bcftools", "concat", "-o", OUTPUT, *parts)])


def score(command: str | None, folder: Path, run: Run, work: Path) -> list[str]:
    """A cell for each of the run's samples."""
    if not command:
        return [""] * len(run.samples)
    seconds = measure(command, work).seconds
    truth, phased = folder / "truth.vcf.gz", work / OUTPUT
    return [f"{scores_cell(truth, phased, name)}, {seconds:.1f} s" for name in run.samples]


def calibration_rows(outcomes: dict[str, list[tuple[float, bool]]]) -> Iterator[list[str]]:
    for kind, pairs in sorted(outcomes.items()):
        chances, wrong = np.transpose(pairs)
        bands = np.searchsorted(BANDS, 1e-6 - 10 * np.log10(chances.clip(1e-9, 1)), "right") - 1
        for band in np.unique(bands):
            name = f"{BANDS[band]}" + (f"-{BANDS[band + 1] - 1}" if band + 1 < len(BANDS) else "+")
            here = bands == band
            counts = f"{here.sum():,}", f"{chances[here].sum():.1f}", f"{wrong[here].sum():.0f}"
            yield [kind, name, *counts]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.whole_chromosomes", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    given = parser.parse_args()
    rows, outcomes = [], defaultdict(list)
    with TemporaryDirectory() as name:
        work = Path(name)
        for folder in map(Path.resolve, given.folders):
            for run in find_runs(folder):
                files = quote(*run.reads, folder / "variants.vcf.gz", "-o", OUTPUT)
                plain = f"{HAPWEC} assemble {files} --threads 1"
                peer = score(peer_command(folder, run) if given.peers else None, folder, run, work)
                alone = score(plain, folder, run, work)
                ours = score(f"{plain} {quote(*run.options)}", folder, run, work)
                for cells in zip(run.samples, alone, ours, peer, strict=True):
                    rows.append([folder.name, run.name, *cells])
                for sample in run.samples:
                    for outcome in outcomes_of(folder / "truth.vcf.gz", work / OUTPUT, sample):
                        kind = f"{outcome.field} {outcome.evidence}".strip()
                        outcomes[kind].append((outcome.chance, outcome.wrong))
    header = ["set", "run", "sample", "reads alone", "hapwec", "peer"]
    print(f"Accuracy: {MEASURES}; one thread\n\n{table(header, rows)}\n")
    header = ["field", "band", "count", "errors stated", "errors observed"]
    print(table(header, list(calibration_rows(outcomes))))


if __name__ == "__main__":
    main()
