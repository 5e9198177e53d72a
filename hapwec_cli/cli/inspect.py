"""`hapwec inspect`."""

from typing import Any

import click

from hapwec_cli.cli import options, reporting

_BATCH_OPTIONS = ("pairs", "genes", "candidates", "output")


@click.command("inspect")
@click.argument("inputs", nargs=-1, metavar="READS... PHASED [FIRST SECOND]")
@click.option("--pairs", metavar="FILE", help="Ask about the two variants of each line.")
@click.option("--genes", metavar="BED", help="Ask about all pairs of variants within each gene.")
@click.option(
    "--candidates",
    metavar="FILE",
    help="The variants for --genes, as a list or a VCF.  [default: all that passed FILTER]",
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the table of --pairs or --genes here.  [default: standard output]",
)
@reporting.also
@options.reference
@reporting.sample
@click.option(
    "--plot",
    metavar="FILE",
    callback=options.picture_name,
    help="Draw the reads of one pair here, as PNG, SVG or PDF.",
)
@click.option("--json", metavar="FILE", help="Write the answer here, as JSON.")
@options.threads
@options.min_mapq
@options.ignore_read_groups
@options.ignore_barcodes
def command(inputs: tuple[str, ...], plot: str | None, **arguments: Any) -> None:
    """Say whether two variants are in cis or in trans, and how surely.

    READS is one or more sorted BAM, CRAM or SAM files, and PHASED is a VCF or BCF, which need not
    be phased. FIRST and SECOND are contig:position, or contig:position:ALT where that is unclear.
    With --pairs or --genes in their stead, the answers are one table.

    \b
    Examples:
      hapwec inspect sample.bam phased.vcf.gz chr1:1001 chr1:3001 --plot pair.png
      hapwec inspect sample.bam phased.vcf.gz --genes genes.bed --candidates rare.vcf
    """
    batch = {name: arguments.pop(name) for name in _BATCH_OPTIONS}
    if batch["pairs"] or batch["genes"]:
        _ask_many(inputs, plot, batch, arguments)
    else:
        _ask_one(inputs, plot, batch, arguments)


def _ask_one(
    inputs: tuple[str, ...], plot: str | None, batch: dict[str, Any], arguments: dict[str, Any]
) -> None:
    if len(inputs) < 4:
        raise click.UsageError("Give READS, PHASED and two variants, or --pairs or --genes.")
    if any(batch.values()):
        raise click.UsageError("--output and --candidates are for --pairs or --genes.")
    from hapwec_cli.commands.inspect import inspect

    *reads, phased, first, second = inputs
    answer = inspect(reads, phased, first, second, plot=plot, **arguments)
    reporting.show(answer.lines(), arguments["json"], plot)


def _ask_many(
    inputs: tuple[str, ...], plot: str | None, batch: dict[str, Any], arguments: dict[str, Any]
) -> None:
    if len(inputs) < 2:
        raise click.UsageError("Give READS and PHASED.")
    if plot:
        raise click.UsageError("--plot draws one pair; name it in place of --pairs or --genes.")
    from hapwec_cli.commands.inspect import inspect_pairs

    if not batch["output"] and arguments["json"] not in ("-", "/dev/stdout"):
        batch["output"] = "-"
    inspect_pairs(inputs[:-1], inputs[-1], **batch, **arguments)
