"""Simulate a sample with structural variants and tandem repeats, in three VCFs.

variants.vcf.gz has the small calls, sv.vcf has Sniffles's own calls from the aligned reads, and
repeats.vcf has the true repeat alleles in TRGT's layout. events.tsv has the truth for the last two.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.shell import quote, shell
from benchmarks.simulation import aligned, genome
from benchmarks.simulation.genome import Variant

SPACING = 20_000  # between events: several times denser than in people, to keep the set small
KINDS = ("deletion", "insertion", "duplication", "inversion", "repeat", "repeat")
SIZES = (50, 6_000)  # drawn evenly on a log scale
INVERSION_SIZES = (1_000, 6_000)  # an aligner runs through shorter ones
HOMOZYGOUS_SHARE = 0.2
REPEAT_UNITS, REPEAT_LENGTHS, REPEAT_CHANGES = (2, 40), (40, 800), (2, 600)
REPEAT_IMPURITY = 0.02
CLEARANCE = 25  # small variants keep this far from an event
COMPLEMENT = str.maketrans("ACGT", "TGCA")
_REPEAT_HEADER = (
    '##INFO=<ID=TRID,Number=1,Type=String,Description="Repeat">\n'
    '##FORMAT=<ID=AL,Number=.,Type=Integer,Description="Length of each allele">\n'
)

Event = tuple[str, int, str, tuple[str, str]]  # kind, position, REF, and each haplotype's allele


def _between(bounds: tuple[int, int], random: np.random.Generator) -> int:
    return int(np.exp(random.uniform(*np.log(bounds))))


def _draw_repeat(position: int, anchor: str, random: np.random.Generator) -> Event:
    """An impure repeat. Each allele gains or loses whole units somewhere inside it."""
    unit = genome.random_sequence(_between(REPEAT_UNITS, random), random)
    units = [
        "".join(
            genome.other_base(b, random) if random.random() < REPEAT_IMPURITY else b for b in unit
        )
        for _ in range(2 + _between(REPEAT_LENGTHS, random) // len(unit))
    ]
    alleles = []
    for _ in range(2):
        change = -(-_between(REPEAT_CHANGES, random) // len(unit)) * int(random.choice([-1, 0, 1]))
        at = int(random.integers(len(units)))
        alleles.append(
            anchor + "".join(units[:at] + [unit] * change + units[at - min(change, 0) :])
        )
    return "repeat", position, anchor + "".join(units), (alleles[0], alleles[1])


def _draw_event(sequence: str, position: int, random: np.random.Generator) -> Event:
    kind, anchor = str(random.choice(KINDS)), sequence[position]
    if kind == "repeat":
        return _draw_repeat(position, anchor, random)
    size = _between(INVERSION_SIZES if kind == "inversion" else SIZES, random)
    bases = sequence[position + 1 : position + 1 + size]
    ref, alt = {
        "deletion": (bases, ""),
        "insertion": ("", genome.random_sequence(size, random)),
        "duplication": (bases, bases * 2),
        "inversion": (bases, bases[::-1].translate(COMPLEMENT)),
    }[kind]
    one, other = random.permutation([alt, alt if random.random() < HOMOZYGOUS_SHARE else ref])
    return kind, position, anchor + ref, (anchor + one, anchor + other)


def draw_events(sequence: str, random: np.random.Generator) -> tuple[str, list[Event]]:
    """The sequence with the repeats' REF written in, and the events."""
    starts = range(SPACING // 2, len(sequence) - SPACING, SPACING)
    events = [_draw_event(sequence, s + int(random.integers(SPACING // 2)), random) for s in starts]
    for _, position, ref, _ in events:
        sequence = sequence[:position] + ref + sequence[position + len(ref) :]
    return sequence, events


def _beside(variants: list[Variant], events: list[Event]) -> list[Variant]:
    """Small variants give way to events, but stay on the haplotype that a deletion spares."""
    for kind, position, ref, alleles in events:
        start, end = position, position + len(ref)
        spared = tuple(int(kind == "deletion" and allele == ref) for allele in alleles)
        inside = [v for v in variants if start + CLEARANCE < v.position < end - CLEARANCE]
        variants = [v for v in variants if not start - CLEARANCE <= v.position <= end + CLEARANCE]
        variants += [
            v._replace(alleles=spared, called_heterozygous=True) for v in inside if any(spared)
        ]
    return sorted(variants)


def _haplotype(sequence: str, variants: list[Variant], events: list[Event], side: int) -> str:
    large = [
        Variant(position, ref, alleles[side], (1, 1), False)
        for _, position, ref, alleles in events
        if alleles[side] != ref
    ]
    return genome.haplotype(sequence, sorted(variants + large), side)


def _repeat_record(contig: str, event: Event) -> str:
    _, position, ref, alleles = event
    listed = [ref, *sorted(set(alleles) - {ref}, key=len)]
    numbers = sorted(map(listed.index, alleles))
    call = "{}/{}:{},{}".format(*numbers, *(len(listed[number]) - 1 for number in numbers))
    alts = ",".join(listed[1:]) or "."
    return f"{contig}\t{position + 1}\t.\t{ref}\t{alts}\t.\t.\tTRID=r{position}\tGT:AL\t{call}"


def make_set(folder: Path, sequence: str, given: argparse.Namespace) -> None:
    random, contig = np.random.default_rng(given.seed), "chr1"
    sequence, events = draw_events(sequence, random)
    variants = _beside(genome.draw_variants(sequence, random), events)
    genome.write_individual(folder, {contig: sequence}, {contig: variants}, compress=True)
    with TemporaryDirectory(dir=folder) as name:
        work = Path(name, "reads").resolve()
        work.mkdir()
        if given.hifi_reads:
            shell(f"samtools fastq {quote(given.hifi_reads.resolve())} > ../hifi.fq", work)
        donor = {f"h{side}": _haplotype(sequence, variants, events, side) for side in (0, 1)}
        genome.write_fasta(work / "donor.fa", donor)
        genome.write_fasta(work / "contig.fa", {contig: sequence})
        align = aligned.sequence_and_align(
            contig, given.profile, given.depth / 2, given.seed, aligned.QUALITY_MODEL
        )
        shell(f"{align} | samtools sort -o ../../reads.bam && samtools index ../../reads.bam", work)
    shell("sniffles -t 1 -i reads.bam --reference ref.fa -v sv.vcf --allow-overwrite", folder)
    repeats = folder / "repeats.vcf"
    records = [_repeat_record(contig, event) for event in events if event[0] == "repeat"]
    genome.write_vcf(repeats, {contig: len(sequence)}, records, compress=False)
    repeats.write_text(repeats.read_text().replace("#CHROM", _REPEAT_HEADER + "#CHROM"))
    (folder / "events.tsv").write_text(
        "".join(f"{k}\t{at + 1}\t{ref}\t{a}\t{b}\n" for k, at, ref, (a, b) in events)
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.simulation.structural", None, __doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--profile", choices=list(aligned.LONG_READS), default="ont")
    parser.add_argument("--length", type=int, default=4_000_000, help="of the random sequence")
    parser.add_argument("--depth", type=float, default=15)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--hifi-reads", type=Path, help="a BAM of real reads, for profile hifi")
    given = parser.parse_args()
    if given.profile == "hifi" and not given.hifi_reads:
        parser.error("profile hifi needs --hifi-reads")
    given.folder.mkdir(parents=True, exist_ok=True)
    sequence = genome.random_sequence(given.length, np.random.default_rng([given.seed, 0, 1]))
    make_set(given.folder, sequence, given)


if __name__ == "__main__":
    main()
