"""The one way into a cohort's genotypes and traits. A file's content tells its format."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort import hapmap, plink, sample_rows, vcf_calls
from hapwec_cli.formats.cohort.genotypes import Genotypes
from hapwec_cli.formats.cohort.measurements import Measurements, SampleTable
from hapwec_cli.formats.files.opening import NamedPath, display_name, rereadable
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces
from hapwec_cli.formats.tables.spreadsheets import Sheet

_START_BYTES = 1 << 16


def read_genotypes(path: FilePath) -> Genotypes:
    if bed := plink.bed_of(path):
        return plink.read_bed(bed)
    name = display_name(path)
    with ExitStack() as cleanup:
        stored = NamedPath(rereadable(path, cleanup), name)
        with closing(read_pieces(stored.path, name, _START_BYTES)) as pieces:
            start = next(pieces, b"").removeprefix(b"\xef\xbb\xbf").lstrip()
        if start.startswith((b"##fileformat=VCF", b"#CHROM", b"BCF\2")) or b"\n#CHROM" in start:
            return vcf_calls.read_counts(stored)
        plink.refuse_stray_bed(start, name)
        sheet = Sheet(stored)
        if hapmap.is_hapmap(sheet):
            return hapmap.read_hapmap(sheet)
        return plink.read_raw(sheet) if plink.is_raw(sheet) else sample_rows.read_table(sheet)


def read_measurements(
    genotypes: Genotypes,
    traits: FilePath | None,
    covariates: FilePath | None,
    trait_columns: Sequence[str],
    covariate_columns: Sequence[str],
    sample_column: str | None,
) -> tuple[Measurements, Measurements | None]:
    """The traits and the covariates. Without a file, each comes from where the last came from."""
    genotyped = set(genotypes.samples)
    table = SampleTable.read(traits, genotyped, sample_column) if traits else genotypes.carried
    if table is None:
        raise HapwecError(f"{genotypes.source}: holds no traits; give a table of them as TRAITS")
    adjusters: Measurements | None
    if covariates:
        others = SampleTable.read(covariates, genotyped, sample_column)
        adjusters = others.covariates(covariate_columns)
        taken = others.named(covariate_columns)
    else:
        asked = table.named(trait_columns)
        taken = table.named(covariate_columns) or [n for n in table.design if n not in asked]
        adjusters = table.covariates(taken) if taken else None
    return table.traits(trait_columns, covariates=taken), adjusters
