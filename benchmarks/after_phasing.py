"""Accuracy and speed of haplotag, inspect, stats and compare, beside the peers on PATH."""

import argparse
import csv
import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pysam

import hapwec_cli
from benchmarks.paper.markdown import table
from benchmarks.shell import measure, quote, shell
from benchmarks.simulation import aligned, genome
from benchmarks.tools import HAPWEC

DEPTHS = {"hifi": 30, "ont": 30, "clr": 20, "illumina": 10}
PAIRS = 1_000
CONTIGS, RECORD_SPACING = 22, 700
BLOCK_RECORDS, SWITCH_RATE, FLIP_RATE, UNPHASED_SHARE = 500, 0.001, 0.001, 0.03


def taggers(reads: Path, calls: Path, reference: Path, threads: int) -> dict[str, str]:
    """Commands that write tagged.bam, all at htslib's default level."""
    commands = {
        "hapwec": f"{HAPWEC} haplotag {quote(reads, calls, '-r', reference)} -t {threads}"
        " -o tagged.bam",
        "WhatsHap": f"whatshap haplotag {quote(calls, reads, '-r', reference)}"
        f" --tag-supplementary --output-threads {threads} -o tagged.bam",
        "LongPhase": f"longphase haplotag {quote('-s', calls, '-b', reads, '-r', reference)}"
        f" --tagSupplementary -t {threads} -o tagged",
    }
    return {
        name: c for name, c in commands.items() if name == "hapwec" or shutil.which(name.lower())
    }


def simulate(folder: Path, profile: str, given: argparse.Namespace) -> None:
    """Reads whose names start with h0 or h1, by their origin, and the true phase as one block."""
    sequence, random = genome.read_sequence(given.reference), np.random.default_rng(given.seed)
    variants = genome.draw_variants(sequence, random)
    folder.mkdir(parents=True, exist_ok=True)
    genome.write_individual(folder, {"chr1": sequence}, {"chr1": variants}, compress=False)
    header, _, records = (folder / "truth.vcf").read_text().partition("#CHROM")
    header += '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">\n'
    columns, *lines = re.sub(r"\tGT\t(?=[01]\|)", "\tGT:PS\t", records).splitlines()
    lines = [f"{line}:1".replace("0|0:1", "0/0:.").replace("1|1:1", "1/1:.") for line in lines]
    (folder / "truth.vcf").write_text("\n".join([f"{header}#CHROM{columns}", *lines, ""]))
    pysam.tabix_index(str(folder / "truth.vcf"), preset="vcf", force=True)
    if profile == "hifi":
        shell(f"samtools fastq {quote(given.hifi_reads.resolve())} > hifi.fq", folder)
    for side in 0, 1:
        with TemporaryDirectory(dir=folder) as part:
            donor = {f"h{side}": genome.haplotype(sequence, variants, side)}
            genome.write_fasta(Path(part, "donor.fa"), donor)
            genome.write_fasta(Path(part, "contig.fa"), {"chr1": sequence})
            align = aligned.sequence_and_align(
                f"h{side}",
                profile,
                DEPTHS[profile] / 2,
                2 * given.seed + side,
                aligned.QUALITY_MODEL,
            )
            shell(f"{align} | samtools sort -u -o ../h{side}.bam", Path(part))
    shell("samtools merge -f -c -p reads.bam h?.bam; samtools index reads.bam; rm h?.bam", folder)


def judge_tags(path: Path) -> tuple[int, np.ndarray, np.ndarray]:
    """The number of primary records, and for the tagged ones whether each is wrong, and its PC."""
    with pysam.AlignmentFile(str(path)) as file:
        tags = [
            (int(read.query_name[1]) + 1, dict(read.get_tags()))
            for read in file
            if not (read.is_secondary or read.is_supplementary)
        ]
    tagged = [(origin != own["HP"], own.get("PC", 0)) for origin, own in tags if "HP" in own]
    return len(tags), *np.array(tagged, int).reshape(-1, 2).T


def tag_accuracy(given: argparse.Namespace) -> str:
    rows = []
    for profile in given.profiles:
        folder = given.folder / f"{profile}-{given.seed}"
        if not (folder / "reads.bam.bai").exists():
            simulate(folder, profile, given)
        commands = taggers(*map(Path, ("reads.bam", "truth.vcf.gz", "ref.fa")), 1)
        shell(f"{commands['hapwec']} --min-quality 1", folder)
        _, our_wrong, qualities = judge_tags(folder / "tagged.bam")
        surest_first = np.cumsum(np.append(0, our_wrong[np.argsort(-qualities, kind="stable")]))
        for name, command in commands.items():
            shell(command, folder)
            total, wrong, _ = judge_tags(folder / "tagged.bam")
            ours = surest_first[len(wrong)] if len(wrong) < len(surest_first) else "tags fewer"
            counts = f"{len(wrong):,}", str(wrong.sum()), "" if name == "hapwec" else str(ours)
            rows.append([f"{profile}, {total:,}" * (name == "hapwec"), name, *counts])
    return table(["reads", "tool", "tagged", "wrong", "hapwec wrong, tagging as many"], rows)


def tag_speed(given: argparse.Namespace) -> str:
    rows, cores = [], sorted(os.sched_getaffinity(0))[: given.threads]
    for source in map(Path.resolve, given.sets):
        reads, calls = source / "reads.bam", Path("phased.vcf.gz")
        shell(
            f"{HAPWEC} assemble {quote(reads, source / 'variants.vcf.gz')} -o {calls}", given.folder
        )
        copy = f"samtools view -b -@ {len(cores) * (len(cores) > 1)} -o tagged.bam {quote(reads)}"
        commands = {"samtools view -b": copy} | taggers(reads, calls, source / "ref.fa", len(cores))
        costs = {}
        for name in (name for name in commands if name.lower() not in given.skip):
            costs[name] = cost = measure(commands[name], given.folder, cores)
            ratio = cost.seconds / costs["samtools view -b"].seconds
            size = (given.folder / "tagged.bam").stat().st_size / 1e6
            rows.append([source.name, name, str(cost), f"{ratio:.2f}", f"{size:.1f} MB"])
    return table(["reads", "tool", "time and memory", "against samtools", "output"], rows)


def pair_accuracy(given: argparse.Namespace) -> str:
    """Ask about true heterozygotes up to five sites apart, with the phase that `assemble` gives."""
    rows, random = [], np.random.default_rng(given.seed)
    for source in given.sets:
        reads, calls = source / "reads.bam", given.folder / "pairs.vcf.gz"
        hapwec_cli.assemble(reads, source / "variants.vcf.gz", calls, threads=1)
        with pysam.VariantFile(str(source / "truth.vcf.gz")) as truth:
            sites = [
                (record.contig, f"{record.contig}:{record.pos}:{record.alts[0]}", call["GT"])
                for record in truth
                if (call := record.samples[0]).phased and set(call["GT"]) == {0, 1}
            ]
        pairs, truths = [], []
        for start in random.integers(len(sites) - 5, size=PAIRS):
            first, second = sites[start], sites[start + random.integers(1, 6)]
            if first[0] == second[0]:
                pairs.append((first[1], second[1]))
                truths.append("cis" if first[2] == second[2] else "trans")
        answers = list(zip(hapwec_cli.inspect_pairs(reads, calls, pairs), truths, strict=True))
        given_answers = [pair for pair in answers if pair[0].relation != "unresolved"]
        wrong = sum(answer.relation != true for answer, true in given_answers)
        expected = sum(10 ** (answer.quality / -10) for answer, _ in given_answers)
        counts = len(answers), len(given_answers), wrong
        rows.append([source.name, *(f"{count:,}" for count in counts), f"{expected:.1f}"])
    return table(["set", "pairs", "answered", "wrong", "wrong as the qualities predict"], rows)


def write_call_sets(folder: Path, records: int, random: np.random.Generator) -> None:
    """A truth, and a phasing of it with switches, flips and gaps, with a caller's usual fields."""
    count = records // CONTIGS
    header = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID=chr{n + 1},length={2 * RECORD_SPACING * count}>" for n in range(CONTIGS)),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">',
        *(
            f'##FORMAT=<ID={key},Number=1,Type=Integer,Description="">'
            for key in ("GQ", "DP", "PS")
        ),
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsample\n",
    ]
    genotypes = np.array(["0|1", "1|0", "0/1", "1/1"])
    with (folder / "truth.vcf").open("w") as truth, (folder / "given.vcf").open("w") as phased:
        for file in truth, phased:
            file.write("\n".join(header))
        for contig in range(CONTIGS):
            positions = np.cumsum(random.integers(1, 2 * RECORD_SPACING, count))
            opens = random.random(count) < 1 / BLOCK_RECORDS
            sets = np.maximum.accumulate(np.where(opens, positions, 1))
            alts = np.where(random.random(count) < genome.INDEL_SHARE, "AT", "G")
            true = np.where(random.random(count) < genome.HOMOZYGOUS_SHARE, 3, positions % 2)
            wrong = np.cumsum(random.random(count) < SWITCH_RATE) + (
                random.random(count) < FLIP_RATE
            )
            found = np.where(random.random(count) < UNPHASED_SHARE, 2, true ^ wrong % 2)
            found[true == 3] = 3
            for file, kinds, names in (truth, true, np.ones(count, int)), (phased, found, sets):
                columns = positions, alts, genotypes[kinds], np.where(kinds < 2, names, 0)
                file.writelines(
                    f"chr{contig + 1}\t{at}\t.\tA\t{alt}\t45.2\tPASS\t.\tGT:GQ:DP:AD:PS"
                    f"\t{genotype}:45:31:15,16:{name or '.'}\n"
                    for at, alt, genotype, name in zip(*(c.tolist() for c in columns), strict=True)
                )
    for name in "truth.vcf", "given.vcf":
        pysam.tabix_index(str(folder / name), preset="vcf", force=True)


def agreement(folder: Path, columns: dict[str, str] | None) -> str:
    """How many values ours.tsv and theirs.tsv share. `columns` maps their names to ours."""
    ours, theirs = (
        {row["chromosome"]: row for row in csv.DictReader(text.splitlines(), delimiter="\t")}
        for text in ((folder / name).read_text() for name in ("ours.tsv", "theirs.tsv"))
    )
    pairs = [
        (float(value), float(ours[contig][columns[name] if columns else name]))
        for contig, row in theirs.items()
        for name, value in list(row.items())[3:]
        if not columns or name in columns
    ]
    return f"{np.isclose(*np.array(pairs).T, 1e-12, equal_nan=True).sum()} of {len(pairs)}"


def call_speed(given: argparse.Namespace) -> str:
    write_call_sets(given.folder, given.records, np.random.default_rng(given.seed))
    counts = {
        "intersection_blocks": "blocks",
        "covered_variants": "sites",
        "all_assessed_pairs": "links",
        "all_switches": "all_switches",
        "blockwise_hamming": "hamming",
    }
    rows, cores = [], sorted(os.sched_getaffinity(0))[:1]
    for job, option, columns in (
        ("stats given.vcf.gz", "--tsv", None),
        ("compare truth.vcf.gz given.vcf.gz", "--tsv-pairwise", counts),
    ):
        ours, peer = measure(f"{HAPWEC} {job} --tsv ours.tsv", given.folder, cores), ["", "", ""]
        if shutil.which("whatshap") and "whatshap" not in given.skip:
            cost = measure(f"whatshap {job} {option} theirs.tsv", given.folder, cores)
            peer = [
                str(cost),
                f"{cost.seconds / ours.seconds:.1f}",
                agreement(given.folder, columns),
            ]
        rows.append([f"{job.split()[0]}, {given.records:,} records", str(ours), *peer])
    return table(["job", "hapwec", "WhatsHap", "times as fast", "values that agree"], rows)


PARTS = {"tags": tag_accuracy, "tag-speed": tag_speed, "pairs": pair_accuracy, "calls": call_speed}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.after_phasing", description=__doc__)
    parser.add_argument("folder", type=Path, help="for scratch files; simulated reads are kept")
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--reference", type=Path, help="tags: about 2 Mb to simulate from")
    parser.add_argument("--hifi-reads", type=Path, help="tags: real reads, for their qualities")
    parser.add_argument("--profiles", nargs="+", choices=DEPTHS, default=list(DEPTHS))
    parser.add_argument("--sets", nargs="+", type=Path, help="tag-speed, pairs: simulated sets")
    parser.add_argument("--threads", type=int, default=1, help="tag-speed")
    parser.add_argument("--records", type=int, default=4_000_000, help="calls")
    parser.add_argument("--skip", nargs="+", default=[], choices=["whatshap", "longphase"])
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    needs = {"tags": given.reference and given.hifi_reads, "calls": True}
    if not all(needs.get(part, given.sets) for part in given.parts):
        parser.error("tags needs --reference and --hifi-reads, and tag-speed and pairs need --sets")
    pysam.set_verbosity(0)  # the peers leave our index behind, and htslib would warn
    given.folder.mkdir(parents=True, exist_ok=True)
    for part in given.parts:
        print(PARTS[part](given), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
