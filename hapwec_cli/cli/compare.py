"""`hapwec compare`."""

from typing import Any

import click

from hapwec_cli.cli import reporting


@click.command("compare")
@click.argument("truth")
@click.argument("phased")
@reporting.also
@click.option(
    "--truth-also", multiple=True, metavar="FILE", help="More calls of the truth. Repeatable."
)
@reporting.sample
@click.option("--truth-sample", metavar="NAME", help="Its name in TRUTH, if that differs.")
@reporting.regions
@click.option("--tsv", metavar="FILE", help="Write the scores here, tab-separated.")
@click.option("--bed", metavar="FILE", help="Write the position of each switch and flip here.")
def command(**arguments: Any) -> None:
    """Count the errors of a phasing against the truth.

    TRUTH and PHASED are VCF or BCF files from any tool. One may be - for standard input.

    \b
    Example:
      hapwec compare truth.vcf.gz phased.vcf.gz --bed errors.bed
    """
    from hapwec_cli.commands.compare import compare

    reporting.show(compare(**arguments).lines(), arguments["tsv"], arguments["bed"])
