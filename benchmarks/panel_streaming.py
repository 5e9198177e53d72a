"""Tile a small set and its panel into a chromosome, and time `--panel` beside bcftools reading it.

SOURCE holds reads.bam, variants.vcf.gz and panel.vcf.gz, all of one short region. The tiled files
are kept in FOLDER, and made only if they are not there.
"""

import argparse
import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pysam

from benchmarks.paper.markdown import table
from benchmarks.shell import measure, quote, shell
from benchmarks.simulation import genome
from benchmarks.simulation.rewrite import MATE_POSITION, POSITION, write_sorted
from benchmarks.tools import HAPWEC
from hapwec_cli.formats.files.bgzf import compress, write_blocks
from hapwec_cli.formats.panel.bcf import split_records

MARGIN = 5_000  # between tiles, so that no reads overlap
BCF_POSITION = np.arange(12, 16)  # its bytes in a record


def tile_calls(source: Path, folder: Path, offsets: range) -> tuple[dict[str, int], list[int]]:
    """Returns the contig with its new length, and the heterozygous positions of the source."""
    with pysam.VariantFile(str(source / "variants.vcf.gz")) as calls:
        rows, samples = [str(call).rstrip().split("\t") for call in calls], calls.header.samples
        lengths = {rows[0][0]: int(rows[-1][1]) + offsets.stop}
        tiled = ["\t".join([r[0], str(int(r[1]) + at), *r[2:]]) for at in offsets for r in rows]
        genome.write_vcf(folder / "variants.vcf", lengths, tiled, True, list(samples))
    return lengths, [int(row[1]) - 1 for row in rows if row[9][0] != row[9][2]]


def tile_reads(
    source: Path, folder: Path, offsets: range, lengths: dict[str, int], sites: list[int]
) -> None:
    """Only the reads at heterozygous sites, as the others would just lengthen both runs."""
    with pysam.AlignmentFile(str(source / "reads.bam")) as reads:
        groups = reads.header.to_dict().get("RG", [])
        kept = [
            read.to_string().split("\t", MATE_POSITION + 1)
            for read in reads
            if read.is_proper_pair
            and np.ptp(np.searchsorted(sites, [read.reference_start, read.reference_end]))
        ]

    def records() -> Iterator[str]:
        for offset in offsets:
            for fields in map(list, kept):
                fields[0] += f".{offset}"
                for column in POSITION, MATE_POSITION:
                    fields[column] = str(int(fields[column]) + offset)
                yield "\t".join(fields)

    write_sorted(folder / "reads.bam", lengths, groups, records())


def tile_panel(source: Path, folder: Path, offsets: range) -> None:
    """Positions are changed in the BCF's bytes; going through text would take ten times as long."""
    shell(f"bcftools view -Ob -o tile.bcf {quote(source / 'panel.vcf.gz')}", folder)
    data = gzip.decompress((folder / "tile.bcf").read_bytes())
    body = 9 + int.from_bytes(data[5:9], "little")
    (records,) = split_records([data[body:]], "the panel")
    tile = records.data.copy()

    def blocks() -> Iterator[bytes]:
        yield compress(data[:body])
        for offset in offsets:
            positions = (records.positions - 1 + offset).astype("<i4")
            tile[records.starts[:, None] + BCF_POSITION] = positions[:, None].view(np.uint8)
            yield compress(tile, 2)

    with (folder / "panel.bcf").open("wb") as file:
        write_blocks(file, blocks())
    shell("bcftools index panel.bcf", folder)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.panel_streaming", description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=500)
    parser.add_argument("--threads", type=int, default=1, help="of hapwec")
    parser.add_argument("--text", action="store_true", help="time a VCF in place of the BCF")
    given = parser.parse_args()
    source, folder = given.source.resolve(), given.folder.resolve()
    if not (folder / "panel.bcf.csi").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with pysam.VariantFile(str(source / "panel.vcf.gz")) as records:
            span = int(np.ptp([record.pos for record in records])) + MARGIN
        offsets = range(0, given.copies * span, span)
        tile_reads(source, folder, offsets, *tile_calls(source, folder, offsets))
        tile_panel(source, folder, offsets)
    panel = "panel.vcf.gz" if given.text else "panel.bcf"
    if not (folder / panel).exists():
        shell(f"bcftools view -Oz2 -o {panel} panel.bcf; bcftools index {panel}", folder)
    plain = f"{HAPWEC} assemble reads.bam variants.vcf.gz --threads {given.threads} -o phased.vcf"
    commands = {
        "bcftools view -Ou": f"bcftools view -Ou {panel}",
        "hapwec": plain,
        "hapwec --panel": f"{plain} --panel {panel}",
    }
    costs = {name: measure(command, folder) for name, command in commands.items()}
    print(table(["command", "time, memory"], [[name, str(cost)] for name, cost in costs.items()]))
    reading, alone, with_panel = (cost.seconds for cost in costs.values())
    print(f"\nThe panel adds {(with_panel - alone) / reading:.2f} times what bcftools takes.")


if __name__ == "__main__":
    main()
