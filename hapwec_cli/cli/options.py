"""Options that several commands share, each defined once."""

import logging
from pathlib import Path

import click


def _silence(context: click.Context, parameter: click.Parameter, quiet: bool) -> bool:
    if quiet:
        logging.getLogger("hapwec_cli").setLevel(logging.ERROR)
    return quiet


def picture_name(context: click.Context, _: click.Parameter, path: str | None) -> str | None:
    if path is not None and Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("the name must end in .png, .svg or .pdf.")
    return path


output = click.option(
    "-o", "--output", metavar="FILE", help="Write here.  [default: standard output]"
)
reference = click.option(
    "-r", "--reference", metavar="FASTA", help="The reference that the reads were aligned to."
)
threads = click.option(
    "-t",
    "--threads",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Threads to use; the result is the same for any number.  [default: the job's cores]",
)
quiet = click.option(
    "-q", "--quiet", is_flag=True, callback=_silence, help="Print nothing but errors."
)
min_mapq = click.option(
    "--min-mapq",
    type=click.IntRange(0, 255),
    default=20,
    show_default=True,
    metavar="N",
    help="Ignore alignments of lower mapping quality.",
)
ignore_read_groups = click.option(
    "--ignore-read-groups", is_flag=True, help="Take all reads to be from the one chosen sample."
)
ignore_barcodes = click.option(
    "--ignore-barcodes", is_flag=True, help="Never join reads by their BX barcode."
)
identity_check = click.option(
    "--no-identity-check",
    "identity_check",
    flag_value=False,
    default=True,
    help="Go on even if the reads contradict the calls.",
)
