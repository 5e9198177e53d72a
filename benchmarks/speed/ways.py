"""The other ways into hapwec, each with the commands that set its allowance."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import tools
from benchmarks.cases import Case
from benchmarks.shell import quote
from benchmarks.speed import conversions

SAMPLES_WITH_READS, COHORT = 10, 200
# CRAM is written out because counting its records does not decode their bases.
_READERS = {
    ".bam": "samtools view -c",
    ".sam": "samtools view -c",
    ".cram": "samtools view -u",
    ".txt": "cat",
}


class Way(NamedTuple):
    name: str
    command: str
    reading: str  # reads the same files with samtools and bcftools
    plain: str  # hapwec on the BAM and VCF that they were made from
    files: list[Path]


def find_ways(long: Case, short: Case, inputs: Path) -> Iterator[Way]:
    """Makes the files that are not yet in `inputs`."""
    long_folder, short_folder = (inputs.resolve() / case.name for case in (long, short))
    long, short = tools.unpacked(long, long_folder), tools.unpacked(short, short_folder)
    convert = conversions.Converter(long, long_folder)

    def way(name: str, case: Case = long, command: str = "", plain: Case = long) -> Way:
        reading = f"{_READERS[case.reads.suffix]} {quote(case.reads)}"
        if case.reads.suffix == ".cram":
            reading += f" --reference {quote(case.reference)}"
        reading += f"; bcftools view -Ou {quote(case.variants)}"
        command = command or tools.hapwec(case, 1)
        return Way(name, command, reading, tools.hapwec(plain, 1), case.input_files)

    yield way("CRAM", convert.reads("cram"))
    piped = tools.hapwec(long._replace(reads="-"), 1)
    for name, case in ("SAM", convert.reads("sam")), ("BAM", long):
        yield way(f"{name} on a pipe", case, f"cat {quote(case.reads)} | {piped}")
    yield way("BCF", convert.calls("bcf"))
    yield way("compressed VCF", convert.calls("vcf.gz"))
    yield way("no reference", long._replace(reference=None))
    yield way(f"{SAMPLES_WITH_READS} samples", convert.many_samples(SAMPLES_WITH_READS))
    yield way(f"one sample of {COHORT}", convert.cohort(COHORT))
    yield way("mostly homozygous records", convert.mostly_homozygous())
    yield way("short reads", short)
    pieces = conversions.Converter(short, short_folder).many_contigs()
    yield way("many contigs, short reads", pieces, plain=short)
    if shutil.which("extractHAIRS"):
        yield way("fragment file", convert.fragments())
    for kind in "tsv", "vcf.gz", "bcf":
        yield way(f"output as {kind}", command=tools.hapwec(long, 1, f"phased.{kind}"))
    call = "import sys, hapwec_cli; hapwec_cli.assemble(*sys.argv[1:4], reference=sys.argv[4])"
    files = long.reads, long.variants, tools.OUTPUT, long.reference
    # Logging is on, as in the command, so that a run that compiles says so.
    call = f"import logging; logging.basicConfig(level='INFO'); {call}"
    yield way("Python call", command=quote(sys.executable, "-c", call, *files))
