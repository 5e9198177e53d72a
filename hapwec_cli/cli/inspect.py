"""`hapwec inspect`."""

from typing import Any

import click

from hapwec_cli.cli import options, reporting


@click.command("inspect")
@click.argument("reads", nargs=-1, required=True)
@click.argument("phased")
@click.argument("first")
@click.argument("second")
@options.reference
@reporting.sample
@click.option(
    "--plot",
    metavar="FILE",
    callback=options.picture_name,
    help="Draw the reads here, as PNG, SVG or PDF.",
)
@click.option("--json", metavar="FILE", help="Write the answer here, as JSON.")
@options.threads
@options.min_mapq
@options.ignore_read_groups
@options.ignore_barcodes
def command(**arguments: Any) -> None:
    """Say whether two variants are in cis or in trans, and how surely.

    READS is one or more sorted BAM, CRAM or SAM files, and PHASED is a VCF or BCF, which need not
    be phased. FIRST and SECOND are contig:position, or contig:position:ALT where that is unclear.

    \b
    Example:
      hapwec inspect sample.bam phased.vcf.gz chr1:1001 chr1:3001 --plot pair.png
    """
    from hapwec_cli.commands.inspect import inspect

    reporting.show(inspect(**arguments).lines(), arguments["json"], arguments["plot"])
