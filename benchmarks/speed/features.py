"""Each feature and each way in, timed through the command and through Python."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import chdir
from importlib import import_module
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click

import hapwec_cli
from benchmarks import tools
from benchmarks.cases import Case, find_cases
from benchmarks.paper.markdown import table
from benchmarks.shell import measure, quote
from benchmarks.speed.conversions import Converter
from benchmarks.speed.timing import first_cores

ASSOCIATION = Path(__file__).resolve().parents[2] / "data/association"
SAMPLES_WITH_READS, COHORT = 10, 200
SMALL = "chr1:1-200000"


class Feature(NamedTuple):
    name: str
    command: str
    arguments: dict[str, Any]  # of the Python function


def features_table(sets: Path, only: str) -> str:
    """A feature whose set is not in `sets` is left out."""
    os.sched_setaffinity(0, first_cores(1))
    with TemporaryDirectory() as folder:
        found = _features(sets.resolve(), Path(folder))
        rows = [_row(feature, Path(folder)) for feature in found if only in feature.name]
    return table(["feature", "command", "Python", "small: command", "small: Python"], rows)


def _row(feature: Feature, folder: Path) -> list[str]:
    """The command runs first, and compiles what Python then loads."""
    accepted = signature(getattr(hapwec_cli, feature.command)).parameters
    runs = [feature.arguments | ({"threads": 1} if "threads" in accepted else {})]
    if "regions" in accepted:
        runs.append(runs[0] | {"regions": [SMALL]})
    commands = [measure(_command_line(feature.command, run), folder) for run in runs]
    with chdir(folder):
        _call(feature.command, runs[-1])
        cells = [
            cell
            for cost, run in zip(commands, runs, strict=True)
            for cell in (str(cost), f"{_call(feature.command, run):.2f} s")
        ]
    return [feature.name, *cells, "", ""][:5]


def _call(name: str, arguments: dict[str, Any]) -> float:
    start = time.perf_counter()
    getattr(hapwec_cli, name)(**arguments)
    return time.perf_counter() - start


def _command_line(name: str, arguments: dict[str, Any]) -> str:
    words: list[object] = [name]
    for parameter in import_module(f"hapwec_cli.cli.{name}").command.params:
        given = arguments.get(parameter.name)
        flag = parameter.opts[-1:] if isinstance(parameter, click.Option) else []
        for value in given if isinstance(given, list) else [given] * (given is not None):
            values = value if isinstance(value, tuple) else [value] * (value is not True)
            words += [*flag, *values]
    return f"{tools.HAPWEC} {quote(*words)}"


def _assemble(name: str, case: Case, **more: Any) -> Feature:
    files = {"reads": case.read_files, "variants": case.variants, "reference": case.reference}
    return Feature(name, "assemble", files | {"output": tools.OUTPUT} | more)


def _features(sets: Path, folder: Path) -> Iterator[Feature]:
    def each(*names: str) -> Iterator[tuple[Case, Path]]:
        for name in names:
            if (sets / name).exists():
                yield find_cases(str(sets / name))[-1], sets / name

    for case, _ in each("hifi8"):
        yield from _ways_in(case, sets / "converted" / case.name)
        yield from _after_phasing(case, folder / "given.vcf.gz")
    for case, _ in each("illumina30", "linked", "rna", "4-large-hifi"):
        yield _assemble(case.name, case)
    for case, _ in each("hic"):
        yield _assemble("--hic", case, hic=True)
    for case, own in each("structural-hifi"):
        yield _assemble("--also, structural", case, also=[(own / "sv.vcf", "sv.vcf")])
    for case, own in each("person-hifi"):
        yield _assemble("--panel", case, panel=[own / "panel.vcf.gz"], map=[own / "map.txt"])
    if (trio := sets / "trio").exists():
        files = {"reads": sorted(trio.glob("*.bam")), "variants": trio / "variants.vcf.gz"}
        more = {"reference": trio / "ref.fa", "ped": trio / "trio.ped", "output": tools.OUTPUT}
        yield Feature("--ped", "assemble", files | more)
    cohort = {"genotypes": ASSOCIATION / "cohort.vcf", "traits": ASSOCIATION / "traits.csv"}
    yield Feature("associate", "associate", cohort)


def _ways_in(case: Case, converted: Path) -> Iterator[Feature]:
    """Makes the files that are not yet in `converted`."""
    convert = Converter(tools.unpacked(case, converted), converted)
    yield _assemble("BAM and VCF", case)
    yield _assemble("no reference", case, reference=None)
    yield _assemble("CRAM", convert.reads("cram"))
    yield _assemble("SAM", convert.reads("sam"))
    yield _assemble("BCF", convert.calls("bcf"))
    yield _assemble(f"{SAMPLES_WITH_READS} samples", convert.many_samples(SAMPLES_WITH_READS))
    yield _assemble(f"one sample of {COHORT}", convert.cohort(COHORT))
    yield _assemble("mostly homozygous records", convert.mostly_homozygous())
    if shutil.which("extractHAIRS"):
        yield _assemble("fragment file", convert.fragments())
    yield _assemble("--scaffold", case, scaffold=case.truth)
    for kind in "tsv", "vcf.gz", "bcf":
        yield _assemble(f"output as {kind}", case, output=f"phased.{kind}")


def _after_phasing(case: Case, phased: Path) -> Iterator[Feature]:
    hapwec_cli.assemble(case.reads, case.variants, phased, reference=case.reference)
    calls, genome = {"phased": phased}, {"reference": case.reference}
    yield Feature("stats", "stats", calls)
    yield Feature("compare", "compare", calls | {"truth": case.truth})
    yield Feature("sequences", "sequences", calls | genome | {"output": "haplotypes.fa"})
    tagging = {"reads": case.reads, "output": "tagged.bam"}
    yield Feature("haplotag", "haplotag", calls | genome | tagging)
