"""`hapwec haplotag`."""

import logging
from typing import Any

import click

from hapwec_cli.cli import options, reporting


@click.command("haplotag")
@click.argument("reads")
@click.argument("phased")
@options.output
@reporting.also
@options.reference
@options.threads
@click.option(
    "--sample",
    "samples",
    multiple=True,
    metavar="NAME",
    help="Tag only this sample's reads. Repeatable.  [default: all]",
)
@click.option("--list", "read_list", metavar="FILE", help="Write each read's haplotype here.")
@click.option(
    "--split",
    metavar="PREFIX",
    help="Write PREFIX.h1.bam, PREFIX.h2.bam and so on, and PREFIX.untagged.bam.",
)
@click.option(
    "--min-quality",
    type=click.IntRange(1, 1000),
    default=5,
    show_default=True,
    metavar="N",
    help="Phred odds that a read needs for its haplotype against the other.",
)
@click.option(
    "--level",
    type=click.IntRange(0, 9),
    default=6,
    show_default=True,
    metavar="N",
    help="Compression level of BAM output.",
)
@options.min_mapq
@options.ignore_read_groups
@options.ignore_barcodes
@options.identity_check
@options.quiet
def command(quiet: bool, **arguments: Any) -> None:
    """Tag each read with its haplotype (HP) and block (PS).

    READS is a sorted BAM, CRAM or SAM, and PHASED is a VCF or BCF from any tool. One may be - for
    standard input. The output is indexed BAM, or CRAM or SAM if its name says so. With --list or
    --split and no --output, only those are written.

    \b
    Examples:
      hapwec haplotag sample.bam phased.vcf.gz -o tagged.bam
      hapwec haplotag sample.cram phased.vcf.gz -r ref.fa --split sample --list reads.tsv.gz
    """
    from hapwec_cli.commands.haplotag import haplotag

    logging.getLogger(__name__).info(haplotag(**arguments, progress=not quiet).line())
