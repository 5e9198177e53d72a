"""What the commands that read a phased VCF share."""

from collections.abc import Iterable

import click

sample = click.option("--sample", metavar="NAME", help="The sample, if the VCF has several.")
also = click.option(
    "--also",
    multiple=True,
    metavar="FILE",
    help="More calls that were phased with these, such as structural variants. Repeatable.",
)
regions = click.option(
    "--region",
    "regions",
    multiple=True,
    metavar="REGION",
    help="Use only the calls here: chr1, chr1:1-5000 or a BED file. Repeatable.",
)


def show(lines: Iterable[str], *outputs: str | None) -> None:
    """Print for people, unless one of the `outputs` has taken standard output."""
    if not {"-", "/dev/stdout"} & set(outputs):
        click.echo("\n".join(lines).encode())
