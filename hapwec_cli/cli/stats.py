"""`hapwec stats`."""

from typing import Any

import click

from hapwec_cli.cli import reporting


@click.command("stats")
@click.argument("phased")
@reporting.also
@reporting.sample
@reporting.regions
@click.option("--tsv", metavar="FILE", help="Write the table here, in the columns MultiQC reads.")
@click.option("--bed", metavar="FILE", help="Write the blocks here.")
@click.option("--html", metavar="FILE", help="Write a report with plots here, as one page.")
def command(**arguments: Any) -> None:
    """Measure how much of a VCF is phased, and in what blocks.

    PHASED is a VCF or BCF from any tool, or - for standard input.

    \b
    Example:
      hapwec stats phased.vcf.gz --tsv stats.tsv --html report.html
    """
    from hapwec_cli.commands.stats import stats

    reporting.show(stats(**arguments).lines(), *map(arguments.get, ("tsv", "bed", "html")))
