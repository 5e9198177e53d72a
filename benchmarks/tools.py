"""How to run each tool: a command that writes phased.vcf, or None if it cannot do the case."""

import gzip
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pysam

from benchmarks.cases import Case
from benchmarks.shell import quote
from hapwec_cli import assemble
from hapwec_cli.formats.vcf.reader import open_vcf

OUTPUT = "phased.vcf"
HAPWEC = quote(sys.executable, "-m", "hapwec_cli")
_HAPCUT2_FLAGS = {
    "hifi": "--pacbio 1",
    "clr": "--pacbio 1",
    "ont": "--ont 1",
    "mate-pair": "--maxIS 10000",
    "linked": "--10X 1",
}
_LONGPHASE_FLAGS = {"hifi": "--pb", "clr": "--pb", "ont": "--ont"}


class Tool(NamedTuple):
    name: str
    programs: tuple[str, ...]  # that must be on PATH
    command: Callable[[Case, int], str | None]  # of a case and a number of threads


def hapwec(case: Case, threads: int, output: str = OUTPUT) -> str:
    options = ["--reference", case.reference] * bool(case.reference) + ["--hic"] * bool(case.hi_c)
    words = quote(*case.read_files, case.variants, *options, "--threads", threads, "-o", output)
    return f"{HAPWEC} assemble {words}"


def assemble_case(case: Case, output: Path, refine: bool = True) -> None:
    """hapwec in this process."""
    options = {"reference": case.reference, "hic": bool(case.hi_c), "refine": refine}
    assemble(case.read_files, case.variants, output, **options)


def hapwec_without_reference(case: Case, threads: int) -> str:
    return hapwec(case._replace(reference=None), threads)


def whatshap(case: Case, threads: int, flags: tuple[str, ...] = ()) -> str | None:
    if case.hi_c or case.technology in ("linked", "fragments"):
        return None
    options = ["--reference", case.reference] if case.reference else ["--no-reference"]
    options += ["--ignore-read-groups"] * _one_sample(case)
    return quote("whatshap", "phase", *flags, *options, "-o", OUTPUT, case.variants, case.reads)


def longphase(case: Case, threads: int) -> str | None:
    flag = _LONGPHASE_FLAGS.get(case.technology)
    if case.hi_c or not (flag and case.reference and _one_sample(case)):
        return None
    files = quote("-s", case.variants, "-b", case.reads, "-r", case.reference)
    return f"longphase phase {files} {flag} --indels -t {threads} -o {Path(OUTPUT).stem}"


def extract_hairs(case: Case, output: str, flags: str = "") -> str:
    flags += f" {_HAPCUT2_FLAGS.get(case.technology, '')}"
    if case.reference:
        flags += f" --indels 1 --ref {quote(case.reference)}"
    return (
        f"extractHAIRS {quote('--bam', case.reads, '--VCF', case.variants)} {flags} --out {output}"
    )


def hapcut2(case: Case, threads: int) -> str | None:
    if not _one_sample(case):
        return None
    fragments, mode, calls = "fragments", "", quote("--VCF", case.variants)
    if case.technology == "fragments":
        steps, fragments = [], quote(case.reads)
    elif case.hi_c:
        contacts = case._replace(reads=case.hi_c, technology="illumina")
        steps, mode = [extract_hairs(contacts, fragments, "--hic 1")], "--hic 1"
        if case.reads:
            steps += [extract_hairs(case, "long", "--nf 1"), f"cat long >> {fragments}"]
    elif case.technology == "linked":
        if not (script := shutil.which("LinkFragments.py")):
            return None
        link = f"{quote(sys.executable, script, '--bam', case.reads)} {calls} -d 50000"
        steps = [extract_hairs(case, "unlinked"), f"{link} -f unlinked -o {fragments}"]
        mode = "--nf 1"
    else:
        steps = [extract_hairs(case, fragments)]
    phase = f"HAPCUT2 --fragments {fragments} {calls} {mode} --outvcf 1 --output blocks"
    return "; ".join([*steps, phase, f"mv blocks.phased.VCF {OUTPUT}"])


OURS = [Tool("hapwec", (), hapwec), Tool("hapwec, no reference", (), hapwec_without_reference)]
PEERS = {  # the fastest first
    "longphase": Tool("LongPhase", ("longphase",), longphase),
    "hapcut2": Tool("HapCUT2", ("extractHAIRS", "HAPCUT2"), hapcut2),
    "whatshap": Tool("WhatsHap", ("whatshap",), whatshap),
    "distrust": Tool(
        "WhatsHap, distrust", ("whatshap",), partial(whatshap, flags=("--distrust-genotypes",))
    ),
}


def installed(names: list[str]) -> list[Tool]:
    return [PEERS[name] for name in names if all(map(shutil.which, PEERS[name].programs))]


def unpacked(case: Case, folder: Path) -> Case:
    """With plain calls, which HapCUT2 needs, and a plain reference, which WhatsHap reads faster."""
    folder.mkdir(parents=True, exist_ok=True)

    def unpack(packed: Path) -> Path:
        if packed.suffix != ".gz":
            return packed
        plain, draft = folder / packed.stem, folder / "draft"
        if not plain.exists() or plain.stat().st_mtime != packed.stat().st_mtime:
            with gzip.open(packed) as source, draft.open("wb") as copy:
                shutil.copyfileobj(source, copy)
            os.utime(draft, ns=(packed.stat().st_mtime_ns,) * 2)
            draft.replace(plain)
            if plain.suffix == ".fa":
                pysam.faidx(str(plain))
        return plain

    return case._replace(
        variants=unpack(case.variants), reference=case.reference and unpack(case.reference)
    )


def _one_sample(case: Case) -> bool:
    with open_vcf(case.variants, []) as calls:
        return len(calls.samples) == 1
