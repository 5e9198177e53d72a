"""`hapwec assemble`."""

import logging
from typing import Any

import click

from hapwec_cli.cli import options

_QUALITY = click.IntRange(0, 60)


@click.command("assemble")
@click.argument("reads", nargs=-1, required=True)
@click.argument("variants")
@options.output
@click.option(
    "--also",
    nargs=2,
    multiple=True,
    metavar="IN OUT",
    help="Phase this VCF too, such as structural variants, and write it to OUT. Repeatable.",
)
@click.option(
    "--format",
    type=click.Choice(["vcf", "vcf.gz", "bcf", "tsv", "tsv.gz"]),
    help="Format of the output.  [default: by its name, or vcf]",
)
@options.reference
@options.threads
@click.option(
    "--sample",
    "samples",
    multiple=True,
    metavar="NAME",
    help="Phase only this sample. Repeatable.  [default: all with reads]",
)
@click.option(
    "--region",
    "regions",
    multiple=True,
    metavar="REGION",
    help="Phase and write only this: chr1, chr1:1-5000 or a BED file. Repeatable.",
)
@click.option("--ped", metavar="FILE", help="Also use relatives, by this PED or FAM pedigree.")
@click.option(
    "--panel",
    multiple=True,
    metavar="FILE",
    help="Also use this phased reference panel, a VCF or BCF. Repeatable.",
)
@click.option(
    "--map",
    multiple=True,
    metavar="FILE",
    help="Genetic map for --ped and --panel. Repeatable.  [default: 1 cM/Mb]",
)
@click.option("--scaffold", metavar="FILE", help="Also use this phased VCF of the same sample.")
@click.option("--hic", is_flag=True, help="Some reads are Hi-C: join mates at any distance.")
@click.option(
    "--min-pq",
    type=_QUALITY,
    default=7,
    show_default=True,
    metavar="N",
    help="Leave sites of lower phase quality unphased.",
)
@click.option(
    "--min-jq",
    type=_QUALITY,
    metavar="N",
    help="Cut blocks at junctions of lower quality.  [default: 6, or 3 along a panel]",
)
@options.min_mapq
@click.option("--include-filtered", is_flag=True, help="Also phase records that failed a FILTER.")
@options.ignore_read_groups
@options.ignore_barcodes
@click.option(
    "--no-refine",
    "refine",
    flag_value=False,
    default=True,
    help="Give NuWeC's result alone, with every linked site phased.",
)
@options.identity_check
@click.option("--summary", metavar="FILE", help="Write the run's counts and timings here, as JSON.")
@options.quiet
def command(quiet: bool, **arguments: Any) -> None:
    """Phase the heterozygous calls of a VCF with reads.

    READS is one or more sorted BAM, CRAM or SAM files, or HapCUT2 fragment files, of any
    technology. VARIANTS is a VCF or BCF. One input may be - for standard input.

    \b
    Examples:
      hapwec assemble sample.bam variants.vcf > phased.vcf
      hapwec assemble run1.bam run2.cram calls.vcf.gz -r ref.fa -o phased.vcf.gz
      hapwec assemble child.bam family.vcf.gz --ped family.ped > phased.vcf
      hapwec assemble reads.bam small.vcf -o small.out.vcf --also sv.vcf sv.out.vcf
      hapwec assemble long.bam hic.bam calls.vcf --hic --region chr20 -o chr20.tsv
    """
    from hapwec_cli.commands.assemble import assemble

    for line in assemble(**arguments, progress=not quiet).lines():
        logging.getLogger(__name__).info(line)
