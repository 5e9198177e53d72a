"""One set in other formats and shapes."""

import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pysam

from benchmarks import tools
from benchmarks.cases import Case
from benchmarks.shell import quote, shell
from benchmarks.simulation.rewrite import write_sorted

HOMOZYGOUS_SPACING = 20


class Converter:
    """Each method returns the changed case. Its files are made once, and stay in `folder`."""

    def __init__(self, case: Case, folder: Path) -> None:
        self.case, self.folder = case, folder

    def reads(self, kind: str) -> Case:
        name, index = f"reads.{kind}", ["--write-index"] * (kind == "cram")
        words = quote(*index, "-T", self.case.reference, "-o", name, self.case.reads)
        return self._made(kind, partial(shell, f"samtools view -h {words}"), reads=name)

    def calls(self, kind: str) -> Case:
        name = f"variants.{kind}"
        command = f"bcftools view -o {name} {quote(self.case.variants)}; bcftools index {name}"
        return self._made(kind, partial(shell, command), variants=name)

    def fragments(self) -> Case:
        write = partial(shell, tools.extract_hairs(self.case, "fragments.txt"))
        return self._made("fragments", write, reads="fragments.txt")._replace(reference=None)

    def cohort(self, count: int) -> Case:
        return self._made("cohort", partial(self._copy_sample, count), variants="variants.vcf")

    def many_samples(self, count: int) -> Case:
        write = partial(self._deal_reads, count)
        return self._made("samples", write, reads="reads.bam", variants="variants.vcf")

    def mostly_homozygous(self) -> Case:
        return self._made("homozygous", self._add_homozygous, variants="variants.vcf")

    def _made(self, name: str, write: Callable[[Path], object], **files: str) -> Case:
        folder = self.folder / name
        if not folder.exists():
            with TemporaryDirectory(dir=self.folder) as temporary:
                (draft := Path(temporary, name)).mkdir()
                write(draft)
                draft.rename(folder)
        return self.case._replace(**{field: folder / file for field, file in files.items()})

    def _lines(self) -> tuple[list[str], list[str]]:
        lines = self.case.variants.read_text().splitlines()
        count = sum(line.startswith("#") for line in lines)
        return lines[:count], lines[count:]

    def _copy_sample(self, count: int, folder: Path) -> list[str]:
        """Returns the samples' names, of which the first is unchanged."""
        (*header, columns), records = self._lines()
        first = columns.split("\t")[-1]
        copies = [f"{first}{number}" for number in range(1, count)]
        records = [line + line[line.rindex("\t") :] * len(copies) for line in records]
        lines = [*header, "\t".join([columns, *copies]), *records, ""]
        (folder / "variants.vcf").write_text("\n".join(lines))
        return [first, *copies]

    def _deal_reads(self, count: int, folder: Path) -> None:
        names = self._copy_sample(count, folder)

        def dealt(read: pysam.AlignedSegment) -> str:
            read.set_tag("RG", names[zlib.crc32(read.query_name.encode()) % count])
            return read.to_string()

        with pysam.AlignmentFile(str(self.case.reads)) as reads:
            lengths = dict(zip(reads.references, reads.lengths, strict=True))
            groups = [{"ID": name, "SM": name} for name in names]
            write_sorted(folder / "reads.bam", lengths, groups, map(dealt, reads))

    def _add_homozygous(self, folder: Path) -> None:
        header, records = self._lines()
        by_contig = defaultdict(list)
        for line in records:
            contig, position, _ = line.split("\t", 2)
            by_contig[contig].append((int(position), line))
        with pysam.FastaFile(str(self.case.reference)) as fasta:
            for contig, calls in by_contig.items():
                for step, base in enumerate(fasta.fetch(contig)[::HOMOZYGOUS_SPACING]):
                    position, alt = 1 + step * HOMOZYGOUS_SPACING, "C" if base == "A" else "A"
                    line = f"{contig}\t{position}\t.\t{base}\t{alt}\t50\tPASS\t.\tGT\t0/0"
                    calls.append((position, line))
                header += [line for _, line in sorted(calls)]
        (folder / "variants.vcf").write_text("\n".join([*header, ""]))
