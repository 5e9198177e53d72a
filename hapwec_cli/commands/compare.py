"""`compare`: how far a phasing is from the truth."""

from collections.abc import Sequence
from contextlib import ExitStack

from hapwec_cli.evaluation.matching import read_pair, shared_sites
from hapwec_cli.evaluation.scores import Comparison, error_rows, score_phasing
from hapwec_cli.evaluation.switches import find_errors
from hapwec_cli.formats.files.opening import refuse_sharing_standard_input, several
from hapwec_cli.formats.files.output import FilePath, open_drafts
from hapwec_cli.formats.tables.plain import write_rows
from hapwec_cli.formats.vcf.call_sets import open_call_files


def compare(
    truth: FilePath,
    phased: FilePath,
    *,
    also: FilePath | Sequence[FilePath] = (),
    truth_also: FilePath | Sequence[FilePath] = (),
    sample: str | None = None,
    truth_sample: str | None = None,
    regions: FilePath | Sequence[FilePath] = (),
    tsv: FilePath | None = None,
    bed: FilePath | None = None,
) -> Comparison:
    """Score the phase in `phased` and `also` against that in `truth` and `truth_also`.

    `tsv` gets the scores, and `bed` the position of each error. Bad input raises `HapwecError`.
    """
    true_paths, paths = [truth, *several(truth_also)], [phased, *several(also)]
    refuse_sharing_standard_input(*true_paths, *paths)
    regions = several(regions)
    with ExitStack() as cleanup:
        tsv_draft, bed_draft = open_drafts([tsv, bed], [*true_paths, *paths, *regions], cleanup)
        true_files = open_call_files(true_paths, regions, cleanup)
        files = open_call_files(paths, true_files[0].regions or (), cleanup)
        sites = shared_sites(*read_pair(true_files, truth_sample, files, sample))
        errors = find_errors(sites)
        result = score_phasing(sites, errors)
        if tsv_draft:
            write_rows(tsv_draft, result.table())
        if bed_draft:
            write_rows(bed_draft, error_rows(sites, errors))
    return result
