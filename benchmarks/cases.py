"""Finding the phasing problems that a folder of data holds."""

import argparse
from pathlib import Path
from typing import NamedTuple

TECHNOLOGIES = "hifi revio ont clr illumina mate-pair fosmid linked hic rna isoseq".split()


class Case(NamedTuple):
    name: str
    technology: str  # of `reads`; told to the peers, and never to hapwec
    reads: Path | None
    hi_c: Path | None
    variants: Path
    reference: Path | None
    truth: Path | None

    @property
    def read_files(self) -> list[Path]:
        return [path for path in (self.reads, self.hi_c) if path]

    @property
    def input_files(self) -> list[Path]:
        return [path for path in (*self.read_files, self.variants, self.reference) if path]


def find_cases(argument: str) -> list[Case]:
    """The cases of `FOLDER` or `FOLDER:TECHNOLOGY`, the main one first."""
    name, _, technology = argument.partition(":")
    folder = Path(name).resolve()

    def find(*names: str) -> Path | None:
        return next((folder / name for name in names if (folder / name).exists()), None)

    reads, hi_c = find("reads.bam", "long.bam"), find("hic.bam")
    variants = find("variants.vcf.gz", "variants.vcf")
    if not variants or not (reads or hi_c):
        raise argparse.ArgumentTypeError(f"{name} lacks reads.bam or variants.vcf.gz")
    technology = technology or next((one for one in TECHNOLOGIES if one in folder.name), "")
    if technology not in TECHNOLOGIES:
        raise argparse.ArgumentTypeError(
            f"write {name}:TECHNOLOGY, with one of {', '.join(TECHNOLOGIES)}"
        )
    technology = {"hic": "hifi", "revio": "hifi", "isoseq": "rna"}.get(technology, technology)
    reference, truth = find("ref.fa", "ref.fa.gz"), find("truth.vcf.gz", "truth.vcf")
    main = Case(folder.name, technology, reads, hi_c, variants, reference, truth)
    cases = [main]
    if reads and hi_c:
        cases = [main._replace(reads=None), main._replace(name=f"{main.name}+long")]
    if called := find("called.vcf.gz"):
        cases.append(main._replace(name=f"{main.name}+called", variants=called))
    if assembly := find("assembly.vcf.gz"):
        changes = {"variants": assembly, "truth": find("assembly.truth.vcf.gz")}
        cases.append(main._replace(name=f"{main.name}+assembly", **changes))
    if fragments := find("fragments.txt"):
        changes = {"technology": "fragments", "reads": fragments, "hi_c": None, "reference": None}
        cases.append(main._replace(name=f"{main.name}+fragments", **changes))
    return cases


class _Flatten(argparse.Action):
    def __call__(self, _: object, given: object, folders: list[list[Case]], *__: object) -> None:
        setattr(given, self.dest, [case for cases in folders for case in cases])


def add_folders(parser: argparse.ArgumentParser, name: str = "cases") -> None:
    """An argument that takes folders, and gives all their cases."""
    parser.add_argument(
        name, nargs="+", type=find_cases, action=_Flatten, default=[], metavar="FOLDER[:TECHNOLOGY]"
    )
