"""`hapwec associate`."""

import logging
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from hapwec_cli.association import (
    ACROSS_TRAITS,
    FDR,
    FOLDS,
    MAX_MISSING,
    MIN_CORRELATION,
    MIN_MAF,
    PENALTIES,
)
from hapwec_cli.cli import options

if TYPE_CHECKING:
    from hapwec_cli.association.results import Association

log = logging.getLogger(__name__)
TRAITS_LISTED = 30
_number = partial(click.option, show_default=True)
_INPUTS = ("traits", "covariates", "haplotypes", "groups", "tree", "marker_map")


def _strengths(context: click.Context, _: click.Parameter, texts: list[str]) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in (text.split("=") for text in texts)}
    except ValueError as error:
        raise click.BadParameter("write it as NAME=NUMBER, such as lasso=0.1.") from error


@click.command("associate", short_help="Find the loci that affect traits.")
@click.argument("genotypes")
@click.argument("traits", required=False)
@_number("--fdr", default=FDR, metavar="RATE", help="The share of listed loci that may be false.")
@click.option(
    "-p",
    "--penalty",
    "penalties",
    type=click.Choice(PENALTIES),
    multiple=True,
    default=["lasso"],
    show_default=True,
    help="The structure to expect; repeat to combine.",
)
@click.option("--covariates", metavar="TABLE", help="Adjust for these, such as batch and sex.")
@click.option(
    "--trait-column",
    "trait_columns",
    metavar="NAME",
    multiple=True,
    help="A trait to test; repeatable.  [default: all columns of numbers]",
)
@click.option(
    "--covariate-column",
    "covariate_columns",
    metavar="NAME",
    multiple=True,
    help="A column of --covariates, or else of the traits, to adjust for; repeatable.",
)
@click.option(
    "--sample-column",
    metavar="NAME",
    help="The column of sample names.  [default: the one that matches the genotypes]",
)
@_number("--min-maf", default=MIN_MAF, metavar="SHARE", help="Leave out rarer alleles.")
@_number(
    "--max-missing",
    default=MAX_MISSING,
    metavar="SHARE",
    help="Leave out markers that more samples lack.",
)
@click.option("--haplotypes", metavar="BED", help="Use these regions' haplotypes as predictors.")
@click.option("--groups", metavar="BED", help="The groups of markers for `group`.")
@click.option(
    "--tree", metavar="NEWICK", help="The tree for `tree`.  [default: cluster the traits]"
)
@click.option(
    "--map", "marker_map", metavar="TABLE", help="Marker, chromosome and position, for a table."
)
@_number(
    "--min-correlation",
    default=MIN_CORRELATION,
    metavar="R",
    help="Link two traits in the graph above this absolute correlation.",
)
@options.output
@click.option(
    "--plot",
    metavar="FILE",
    callback=options.picture_name,
    help="Draw the evidence along the chromosomes, as PNG, SVG or PDF.",
)
@click.option("--fit", metavar="FILE", help="Write the full fit, for prediction, here as TSV.")
@click.option("--scores", metavar="FILE", help="Write the full fit's held-out R² here, as TSV.")
@click.option(
    "--strength",
    "strengths",
    metavar="NAME=NUMBER",
    multiple=True,
    callback=_strengths,
    help="Fix a penalty's strength in the full fit; repeatable.  [default: cross-validate]",
)
@_number("--folds", default=FOLDS, metavar="N", help="The full fit's cross-validation folds.")
@_number("--seed", default=0, metavar="N", help="Decides the folds.")
@options.threads
@options.quiet
def command(
    output: str | None,
    plot: str | None,
    fit: str | None,
    scores: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Find the loci that affect traits, allowing for ancestry and relatedness.

    GENOTYPES is a VCF or BCF, PLINK's .bed or .raw, a HapMap file, a cross in R/qtl's csv, or a
    table of samples by markers. TRAITS is a table with a row for each sample; leave it out if
    GENOTYPES has the traits. Writes a row of TSV for each locus and trait, the surest first.

    \b
    Example:
      hapwec associate cohort.vcf.gz traits.csv -o loci.tsv --plot loci.png
    """
    from hapwec_cli.association.plot import draw
    from hapwec_cli.commands.associate import associate
    from hapwec_cli.formats.cohort.plink import files_of
    from hapwec_cli.formats.files.output import open_drafts
    from hapwec_cli.formats.tables.spreadsheets import write_sheet
    from hapwec_cli.runtime.plotting import new_figure

    inputs = [*files_of(settings["genotypes"]), *(settings[name] for name in _INPUTS)]
    if settings["strengths"] and not (fit or scores):
        log.warning("--strength shapes only the full fit, which --fit writes")
    figure = new_figure() if plot else None
    with ExitStack() as outputs:
        paths = [output or "-", plot, fit, scores]
        loci_draft, plot_draft, fit_draft, scores_draft = open_drafts(paths, inputs, outputs)
        result = associate(**settings, progress=not quiet)
        if fit_draft:
            write_sheet(fit_draft, result.effect_rows())
        if scores_draft:
            write_sheet(scores_draft, result.score_rows())
        if plot_draft:
            draw(result, figure, plot_draft)
        write_sheet(loci_draft, result.locus_rows())
    log.info(f"{len(result.loci):,} loci at a false discovery rate of {100 * settings['fdr']:g}%")
    if len(result.traits) > 1 and ACROSS_TRAITS.isdisjoint(settings["penalties"]):
        log.info("the rate holds for each trait's own list; with --penalty tree, for all together")
    if fit or scores:
        _summarise_fit(result)


def _summarise_fit(result: "Association") -> None:
    if all(len(set(each.tolist())) == 1 for each in result.fit.strengths.values()):
        chosen = (f"--strength {name}={value:g}" for name, value in result.strengths.items())
        log.info(f"fitted with {' '.join(chosen)}")
    selected, scores = result.effects != 0, result.held_out_r2
    log.info(f"the full fit has {selected.sum():,} effects of {selected.any(1).sum():,} markers")
    if len(scores) <= TRAITS_LISTED:
        for trait, score in zip(result.traits, scores, strict=True):
            log.info(f"held-out R² {score:6.3f}  {trait}")
    else:
        log.info(f"held-out R² is {scores.min():.3f} to {scores.max():.3f}; --scores lists each")
    log.info(f"held-out R² {scores.mean():6.3f}  on average")
