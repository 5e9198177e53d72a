"""The sites that a phasing shares with the truth, however the two files write them."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import match_contigs, some_names
from hapwec_cli.formats.vcf.call_sets import Calls, choose_sample, read_sample
from hapwec_cli.formats.vcf.phase_sets import find_blocks
from hapwec_cli.formats.vcf.phased_calls import HOMOZYGOUS, PHASED, REFERENCE, UNPHASED
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.model.changes import SPANNED, pair_changes
from hapwec_cli.model.loci import contig_of, locus_at
from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.model.union_find import unite

_NO_SITE = -1
_CALLS_AT_ONCE = 1 << 16


class SharedSites(NamedTuple):
    """The sites that both files phase with the same alleles, block after block.

    A block is what both files hold together. Loci number the contigs as the truth does.
    """

    sample: str
    contigs: list[str]
    loci: np.ndarray
    rows: np.ndarray  # a call of the phasing that is part of the site
    opens: np.ndarray  # whether the site is its block's first
    ploidies: np.ndarray
    fits: np.ndarray  # [site, h] has bit g set if haplotype g has the allele of the truth's h
    true_heterozygotes: np.ndarray  # the loci of all calls that the truth phases
    false_heterozygotes: np.ndarray  # and of the phased calls whose genotype it contradicts


class _Side(NamedTuple):
    """What one of the files says of each site."""

    rows: np.ndarray  # its first call there
    blocks: np.ndarray  # -1 unless all its calls there are phased in one block
    ploidies: np.ndarray
    alleles: np.ndarray  # [site, haplotype]: a label that is equal in both files for equal alleles


def read_pair(
    true_files: list[Vcf], true_name: str | None, files: list[Vcf], name: str | None
) -> tuple[Calls, Calls]:
    """The truth and the phasing of one sample, with their contigs numbered alike."""
    true_vcf, vcf = true_files[0], files[0]
    shared = [one for one in vcf.samples if one in true_vcf.samples and true_name in (None, one)]
    column = choose_sample(vcf, shared[0] if name is None and len(shared) == 1 else name)
    if true_name is None and vcf.samples[column] in true_vcf.samples:
        true_name = vcf.samples[column]
    true_column = choose_sample(true_vcf, true_name, "--truth-sample")
    truth = read_sample(true_files, true_column, REFERENCE)
    calls = read_sample(files, column, UNPHASED)
    number_of = {contig: number for number, contig in enumerate(truth.contigs)}
    spelling = match_contigs(dict.fromkeys(calls.contigs), number_of)
    if calls.contigs and truth.contigs and not spelling:
        raise HapwecError(
            f"no contig in common: {true_vcf.name} has {some_names(truth.contigs)}, and {vcf.name}"
            f" has {some_names(calls.contigs)}; use files made from the same reference genome"
        )
    numbers = [
        number_of[spelling[contig]] if contig in spelling else len(number_of) + number
        for number, contig in enumerate(calls.contigs)
    ]
    calls.renumber(np.array(numbers, int))
    return truth, calls.in_order()


def shared_sites(truth: Calls, calls: Calls) -> SharedSites:
    """Some contigs are matched at a time, which bounds the memory that it takes."""
    true_loci, loci = truth.table["locus"].copy(), calls.table["locus"].copy()
    contigs = np.unique(np.append(contig_of(true_loci[::_CALLS_AT_ONCE]), 0))
    edges = locus_at(np.append(contigs, len(truth.contigs)), 0)
    true_bounds, bounds = true_loci.searchsorted(edges), loci.searchsorted(edges)
    parts = map(_share, truth.split(true_bounds), calls.split(bounds), bounds)
    _, _, *columns = zip(*parts, strict=True)
    return SharedSites(calls.sample, truth.contigs, *map(np.concatenate, columns))


def _share(truth: Calls, calls: Calls, first_row: int) -> SharedSites:
    """A site is the calls that shared alleles connect, so `1|2` is one even if a file splits it."""
    pairs = pair_changes(truth.changes, calls.changes)
    true_rows, rows = truth.changes["call"][pairs.one], calls.changes["call"][pairs.other]
    true_states = truth.table["state"][true_rows]
    called = calls.changes["carriers"][pairs.other] > 0
    joined = pairs.sure & called & (truth.changes["carriers"][pairs.one] > 0)
    joined &= true_states >= UNPHASED
    true_sites, sites = _connect(
        true_rows[joined], len(truth.table), rows[joined], len(calls.table)
    )
    count = int(sites.max(initial=_NO_SITE)) + 1
    width = min(int(calls.table["ploidy"].max(initial=2)), MAX_PLOIDY)
    known = _side(truth, true_sites, pairs.one[joined], count, width)
    found = _side(calls, sites, pairs.other[joined], count, width)
    same = (known.ploidies == found.ploidies) & _same_alleles(known.alleles, found.alleles)

    # In a polyploid, a wrong dosage is as false as a heterozygous call of a homozygous site.
    polyploid = np.maximum(truth.table["ploidy"][true_rows], calls.table["ploidy"][rows]) > 2
    differs = polyploid & pairs.sure & ~np.append(same, False)[sites[rows]]
    contradicted = called & ((true_states <= HOMOZYGOUS) | differs)
    false = np.unique(rows[contradicted & (calls.table["state"][rows] == PHASED)])

    order = np.flatnonzero(same & (known.blocks >= 0) & (found.blocks >= 0))
    order = order[np.lexsort((known.rows[order], found.blocks[order], known.blocks[order]))]
    opens = np.diff(known.blocks[order], prepend=-1) != 0
    opens |= np.diff(found.blocks[order], prepend=-1) != 0
    return SharedSites(
        calls.sample,
        truth.contigs,
        truth.table["locus"][known.rows[order]],
        first_row + found.rows[order],
        opens,
        found.ploidies[order],
        _fits(known.alleles[order], found.alleles[order], found.ploidies[order]),
        truth.table["locus"][truth.table["state"] == PHASED],
        calls.table["locus"][false],
    )


def _connect(
    true_rows: np.ndarray, true_count: int, rows: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The site of each call of the two files, given the pairs of calls that share an allele."""
    components = np.arange(true_count + count)
    unite(components, true_rows.astype(np.int64), true_count + rows.astype(np.int64))
    is_site = np.bincount(components) > 1
    sites = np.where(is_site, np.cumsum(is_site, dtype=np.int32) - 1, _NO_SITE)[components]
    return sites[:true_count], sites[true_count:]


def _side(calls: Calls, sites: np.ndarray, paired: np.ndarray, count: int, width: int) -> _Side:
    """`paired` has this file's change of each pair."""
    members = np.flatnonzero(sites != _NO_SITE)
    rows = np.full(count, len(sites))
    np.minimum.at(rows, sites[members], members)
    of_call = find_blocks(calls.table).of_call
    blocks = of_call[rows]
    blocks[sites[members[of_call[members] != blocks[sites[members]]]]] = -1
    # A haplotype's allele is the sum of its changes' labels. Paired changes have the same even
    # label in both files, and others an odd one; but `*` alone says that there is no change.
    labels = np.random.default_rng(0).integers(0, 2**60, len(paired)) * 2
    changes = calls.changes
    weights = (changes["kind"] != SPANNED) * (2 * changes["key"] + 1)
    weights[paired] = labels
    change_sites = sites[changes["call"]]
    alleles = np.zeros((width, count), np.int64)
    for haplotype in range(width):
        has = (changes["carriers"] >> haplotype & 1 == 1) & (change_sites != _NO_SITE)
        np.add.at(alleles[haplotype], change_sites[has], weights[has])
    return _Side(rows, blocks, calls.table["ploidy"][rows], alleles.T)


def _same_alleles(known: np.ndarray, found: np.ndarray) -> np.ndarray:
    return (np.sort(known, axis=1) == np.sort(found, axis=1)).all(axis=1)


def _fits(known: np.ndarray, found: np.ndarray, ploidies: np.ndarray) -> np.ndarray:
    fits = np.zeros((len(ploidies), MAX_PLOIDY), np.uint8)
    for true_haplotype, haplotype in np.ndindex(known.shape[1], found.shape[1]):
        equal = known[:, true_haplotype] == found[:, haplotype]
        equal &= ploidies > max(true_haplotype, haplotype)
        fits[:, true_haplotype] |= equal.view(np.uint8) << haplotype
    return fits
