"""`hapwec associate`."""

import logging
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from hapwec_cli.association import PENALTIES
from hapwec_cli.cli import options

if TYPE_CHECKING:
    from hapwec_cli.commands.associate import Association

log = logging.getLogger(__name__)
TRAITS_LISTED = 30
_INPUTS = ("genotypes", "traits", "covariates", "haplotypes", "groups", "tree", "marker_map")


def _strengths(context: click.Context, _: click.Parameter, texts: list[str]) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in (text.split("=") for text in texts)}
    except ValueError as error:
        raise click.BadParameter("write it as NAME=NUMBER, such as lasso=0.1.") from error


@click.command("associate", short_help="Find the variants or haplotypes that affect traits.")
@click.argument("genotypes")
@click.argument("traits")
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
@click.option("--covariates", metavar="TABLE", help="Adjust for these, such as ancestry and sex.")
@click.option("--haplotypes", metavar="BED", help="Use these regions' haplotypes as predictors.")
@click.option("--groups", metavar="BED", help="The groups of markers for `group`.")
@click.option(
    "--tree", metavar="NEWICK", help="The tree for `tree`.  [default: cluster the traits]"
)
@click.option(
    "--map", "marker_map", metavar="TABLE", help="Marker, chromosome and position, for a table."
)
@click.option(
    "--min-correlation",
    default=0.3,
    show_default=True,
    metavar="R",
    help="Link two traits in the graph above this absolute correlation.",
)
@click.option(
    "--strength",
    "strengths",
    metavar="NAME=NUMBER",
    multiple=True,
    callback=_strengths,
    help="Fix a penalty's strength; repeatable.  [default: cross-validate]",
)
@click.option("--folds", default=5, show_default=True, metavar="N", help="Cross-validation folds.")
@click.option("--seed", default=0, show_default=True, metavar="N", help="Decides the folds.")
@options.output
@click.option("--scores", metavar="FILE", help="Write each trait's held-out R² here, as TSV.")
@click.option(
    "--plot",
    metavar="FILE",
    callback=options.picture_name,
    help="Draw the effects and the cross-validation, as PNG, SVG or PDF.",
)
@options.threads
@options.quiet
def command(
    output: str | None, scores: str | None, plot: str | None, quiet: bool, **settings: Any
) -> None:
    """Find the variants or haplotypes that affect a set of traits, by sparse regression.

    GENOTYPES is a multi-sample VCF or BCF, or a table of samples by markers. TRAITS is a CSV or
    TSV with sample names in its first column. Writes the non-zero effects as TSV. They are not
    p-values, and ancestry belongs in --covariates.

    \b
    Example:
      hapwec associate cohort.vcf.gz traits.csv --penalty graph -o effects.tsv
    """
    from hapwec_cli.association.plot import draw
    from hapwec_cli.commands.associate import associate
    from hapwec_cli.formats.files.output import refuse_overwriting, whole_file
    from hapwec_cli.formats.tables.spreadsheets import write_sheet
    from hapwec_cli.runtime.plotting import new_figure

    refuse_overwriting([output, scores, plot], [settings[name] for name in _INPUTS])
    figure = new_figure(figsize=(12, 7.5)) if plot else None
    with ExitStack() as outputs:
        effects_draft = outputs.enter_context(whole_file(output))
        scores_draft = outputs.enter_context(whole_file(scores)) if scores else None
        plot_draft = outputs.enter_context(whole_file(plot)) if plot else None
        result = associate(**settings, progress=not quiet)
        write_sheet(effects_draft, result.effect_rows())
        if scores_draft:
            write_sheet(scores_draft, result.score_rows())
        if plot_draft:
            draw(result, figure, plot_draft)
    _summarise(result)


def _summarise(result: "Association") -> None:
    chosen = (f"--strength {name}={value:g}" for name, value in result.strengths.items())
    log.info(f"fitted with {' '.join(chosen)}")
    selected, scores = result.effects != 0, result.held_out_r2
    log.info(f"{selected.sum():,} effects of {selected.any(axis=1).sum():,} markers")
    if len(scores) <= TRAITS_LISTED:
        for trait, score in zip(result.traits, scores, strict=True):
            log.info(f"held-out R² {score:6.3f}  {trait}")
    else:
        log.info(f"held-out R² is {scores.min():.3f} to {scores.max():.3f}; --scores lists each")
    log.info(f"held-out R² {scores.mean():6.3f}  on average")
