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
@reporting.sample
@reporting.regions
@options.quiet
def command(quiet: bool, **arguments: Any) -> None:
    """Write both haplotypes of each block as FASTA.

    PHASED is a VCF or BCF from any tool, or - for standard input. A pair runs from its block's
    first site to its last. Heterozygous calls in between that are not of the block become N.

    \b
    Example:
      hapwec sequences phased.vcf.gz -r ref.fa -o haplotypes.fa
    """
    from hapwec_cli.commands.sequences import sequences

    logging.getLogger(__name__).info(sequences(**arguments).line())
