"""Reads from a read simulator, placed by an aligner, with one collapsed duplication per contig."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.shell import quote, shell
from benchmarks.simulation import duplications, genome

PBSIM = "pbsim --data-type CLR --accuracy-max 1.0 --length-max 100000"
QUALITY_MODEL = Path("/usr/share/pbsim/models/model_qc_clr")  # as Debian installs it
# pbsim's options and minimap2's preset. `hifi` draws lengths and qualities from real reads.
LONG_READS = {
    "hifi": ("--sample-fastq ../hifi.fq --difference-ratio 10:45:45", "map-hifi"),
    "ont": (
        "--model_qc {model} --length-mean 20000 --length-sd 15000"
        " --accuracy-mean 0.96 --accuracy-sd 0.02 --difference-ratio 39:24:36",
        "map-ont",
    ),
    "clr": (
        "--model_qc {model} --length-mean 9000 --length-sd 7000"
        " --accuracy-mean 0.86 --accuracy-sd 0.02 --difference-ratio 10:60:30",
        "map-pb",
    ),
}
PLATFORMS = {"hifi": "PACBIO", "ont": "ONT", "clr": "PACBIO", "illumina": "ILLUMINA"}


def make_aligned_set(
    folder: Path,
    sequences: dict[str, str],
    profile: str,
    depth: float,
    random: np.random.Generator,
    hifi_reads: Path | None,
    quality_model: Path,
    hard_copies: bool,
) -> None:
    calls = {}
    with TemporaryDirectory(dir=folder) as name:
        work = Path(name).resolve()
        if hifi_reads:
            shell(f"samtools fastq {quote(hifi_reads.resolve())} > hifi.fq", work)
        for number, (contig, sequence) in enumerate(sequences.items()):
            variants = genome.draw_variants(sequence, random)
            copy = duplications.draw_hard(number, random) if hard_copies else duplications.PLAIN
            donor, false_calls = duplications.duplicated_donor(sequence, variants, copy, random)
            calls[contig] = sorted(variants + false_calls)
            seed = int(random.integers(1, 2**30))
            with TemporaryDirectory(dir=work) as part:
                genome.write_fasta(Path(part, "contig.fa"), {contig: sequence})
                genome.write_fasta(Path(part, "donor.fa"), donor)
                align = sequence_and_align(contig, profile, depth / 2, seed, quality_model)
                shell(f"{align} | samtools sort -u -o ../{contig}.bam", Path(part))
        parts = " ".join(f"{contig}.bam" for contig in sequences)
        shell(f"samtools merge -f -c -p ../reads.bam {parts} && samtools index ../reads.bam", work)
    genome.write_individual(folder, sequences, calls, compress=True)


def sequence_and_align(contig: str, profile: str, depth: float, seed: int, model: Path) -> str:
    """The command that prints the SAM of reads from each sequence of donor.fa, at `depth`."""
    group = rf"-R '@RG\tID:rg\tSM:sample\tPL:{PLATFORMS[profile]}'"
    if profile == "illumina":
        # bwa estimates insert sizes batch by batch, so -K keeps the result free of the threads.
        return (
            f"art_illumina -ss HS25 -i donor.fa -p -na -l 150 -f {depth} -m 450 -s 100"
            f" -rs {seed} -d {contig} -o r >&2 && bwa index contig.fa"
            f" && bwa mem -K 20000000 {group} contig.fa r1.fq r2.fq"
        )
    options, preset = LONG_READS[profile]
    options = options.format(model=quote(model.resolve()))
    return (
        f"{PBSIM} {options} --depth {depth} --seed {seed} donor.fa"
        f' && awk \'NR%4==1{{$0="@{contig}_" NR}} NR%4==3{{$0="+"}} 1\' sd_*.fastq'
        f" | minimap2 -t 1 -Y -ax {preset} {group} contig.fa -"
    )
