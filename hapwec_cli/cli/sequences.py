"""`hapwec sequences`."""

import logging
from typing import Any

import click

from hapwec_cli.cli import options, reporting


@click.command("sequences")
@click.argument("phased")
@click.option(
    "-r", "--reference", required=True, metavar="FASTA", help="The reference of the calls."
)
@options.output
@reporting.also
@reporting.sample
@reporting.regions
@click.option(
    "--whole",
    is_flag=True,
    help="Spell each region, or else each contig, from end to end if it lies in one block.",
)
@click.option("--include-filtered", is_flag=True, help="Also use calls that failed a FILTER.")
@options.quiet
def command(quiet: bool, **arguments: Any) -> None:
    """Write the haplotypes of each block as FASTA.

    PHASED is a VCF or BCF from any tool, or - for standard input. A record runs from its block's
    first site to its last. Heterozygous calls in between that are not of the block become N.

    \b
    Example:
      hapwec sequences phased.vcf.gz -r ref.fa -o haplotypes.fa
    """
    from hapwec_cli.commands.sequences import sequences

    logging.getLogger(__name__).info(sequences(**arguments).line())
