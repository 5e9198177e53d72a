"""`compare`: how far a phasing is from the truth."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, fields
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evaluation.blocks import by_contig, find_blocks
from hapwec_cli.evaluation.summary import n50
from hapwec_cli.formats.contig_names import match_contigs, some_names
from hapwec_cli.formats.files.opening import refuse_sharing_standard_input, several
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.plain import aligned, open_drafts, percent, printable, write_rows
from hapwec_cli.formats.vcf.phased_calls import (
    HOMOZYGOUS,
    PHASED,
    POSITION_MASK,
    Calls,
    choose_sample,
    read_calls,
)
from hapwec_cli.formats.vcf.reader import Vcf, open_vcf

_SPREAD = 0x2545F4914F6CDD1D


@dataclass(frozen=True)
class Scores:
    """A site is compared if both files phase it, in a block with another such site."""

    true_heterozygotes: int  # that the truth phases
    blocks: int
    sites: int
    links: int  # pairs of neighbouring sites in a block
    switches: int
    flips: int  # two switches in a row, which leave one site wrong
    errors: int  # switches + flips
    all_switches: int  # switches + 2 * flips
    hamming: int  # wrong sites, with each block the better way round
    reconstruction_rate: float  # 1 - hamming / sites
    false_heterozygotes: int  # phased here, homozygous in the truth
    corrected_n50: int  # of the blocks' spans in bases, after cutting at each switch
    aunc_kb: float  # the mean of those spans, weighted by themselves


@dataclass(frozen=True)
class Comparison:
    sample: str
    totals: Scores
    contigs: dict[str, Scores]

    def lines(self) -> list[str]:
        head = ["contig", "links", "switches", "flips", "error rate", "Hamming", "reconstructed"]
        rows: list[list[object]] = [[*head, "false hets", "cut N50", "auNC kb"]]
        for name, s in [*self.contigs.items(), ("ALL", self.totals)]:
            errors = [s.switches, s.flips, percent(s.errors, s.links, 3), s.hamming]
            rest = [s.false_heterozygotes, s.corrected_n50, s.aunc_kb]
            rows.append([name, s.links, *errors, percent(s.sites - s.hamming, s.sites, 2), *rest])
        return [
            f"{printable(self.sample)}: {self.totals.sites:,} of the truth's"
            f" {self.totals.true_heterozygotes:,} phased sites compared",
            *aligned(rows),
        ]


class _Chain(NamedTuple):
    """The compared sites, block after block. A mark is on the site after the link it is about."""

    loci: np.ndarray
    agrees: np.ndarray
    opens: np.ndarray
    switches: np.ndarray
    flips: np.ndarray


def compare(
    truth: FilePath,
    phased: FilePath,
    *,
    sample: str | None = None,
    truth_sample: str | None = None,
    regions: FilePath | Sequence[FilePath] = (),
    tsv: FilePath | None = None,
    bed: FilePath | None = None,
) -> Comparison:
    """Score the phase in `phased` against that in `truth`; both are VCF or BCF.

    `tsv` gets the scores, and `bed` the place of each error. Bad input raises `HapwecError`.
    """
    refuse_sharing_standard_input(truth, phased)
    regions = several(regions)
    with ExitStack() as cleanup:
        tsv_draft, bed_draft = open_drafts([tsv, bed], [truth, phased, *regions], cleanup)
        true_vcf, vcf = (cleanup.enter_context(open_vcf(p, regions)) for p in (truth, phased))
        true_column, column = _choose_samples(true_vcf, truth_sample, vcf, sample)
        known, calls = read_calls(true_vcf, true_column), read_calls(vcf, column)
        given = _on_contigs_of(known, calls, true_vcf.name, vcf.name)
        chain = _chain(known.table, given)
        *scores, totals = _score_contigs(known, given, chain)
        result = Comparison(calls.sample, totals, dict(zip(known.contigs, scores, strict=True)))
        if tsv_draft:
            named = [*result.contigs.items(), ("ALL", totals)]
            head = ["#sample", "chromosome", *(field.name for field in fields(Scores))]
            write_rows(tsv_draft, [head, *([calls.sample, n, *astuple(s)] for n, s in named)])
        if bed_draft:
            write_rows(bed_draft, _error_rows(chain, known.contigs))
    return result


def _choose_samples(
    truth: Vcf, true_name: str | None, vcf: Vcf, name: str | None
) -> tuple[int, int]:
    shared = [one for one in vcf.samples if one in truth.samples and true_name in (None, one)]
    column = choose_sample(vcf, shared[0] if name is None and len(shared) == 1 else name)
    if true_name is None and vcf.samples[column] in truth.samples:
        true_name = vcf.samples[column]
    return choose_sample(truth, true_name, "--truth-sample"), column


def _on_contigs_of(truth: Calls, calls: Calls, truth_name: str, name: str) -> np.ndarray:
    """The phased calls, with contigs numbered as in the truth; -1 for one that it lacks."""
    number_of = {contig: number for number, contig in enumerate(truth.contigs)}
    spelling = match_contigs(dict.fromkeys(calls.contigs), number_of)
    if calls.contigs and truth.contigs and not spelling:
        raise HapwecError(
            f"no contig in common: {truth_name} has {some_names(truth.contigs)}, and {name} has"
            f" {some_names(calls.contigs)}; use files made from the same reference genome"
        )
    numbers = np.array([number_of.get(spelling.get(c, ""), -1) for c in calls.contigs], np.int64)
    given = calls.table.compress(calls.table["state"] == PHASED)
    given["locus"] = (numbers[given["locus"] >> 32] << 32) + (given["locus"] & POSITION_MASK)
    return given


def _keys(calls: np.ndarray, field: str) -> np.ndarray:
    return calls["locus"] * _SPREAD + calls[field]


def _chain(truth: np.ndarray, given: np.ndarray) -> _Chain:
    truth = truth.compress(truth["state"] == PHASED)
    _, known, ours = np.intersect1d(
        _keys(truth, "alleles"), _keys(given, "alleles"), return_indices=True
    )
    blocks = find_blocks(truth).of_call[known].astype(np.int64) << 32
    blocks += find_blocks(given).of_call[ours]
    order = np.lexsort((known, blocks, truth["locus"][known] >> 32))
    known, ours = known[order], ours[order]
    opens = np.diff(blocks[order], prepend=-1) != 0
    agrees = truth["swapped"][known] == given["swapped"][ours]
    changes = (agrees != np.roll(agrees, 1)) & ~opens
    # In a run of changes, each two are a flip, and one left over at its end is a switch.
    index = np.arange(len(changes))
    odd = (index - np.maximum.accumulate(np.where(changes, 0, index))) % 2 == 1
    paired = np.roll(changes, -1)
    return _Chain(truth["locus"][known], agrees, opens, odd & ~paired, odd & paired)


def _score_contigs(truth: Calls, given: np.ndarray, chain: _Chain) -> Iterator[Scores]:
    """Of each contig, and last of them all."""
    states, count = truth.table["state"], len(truth.contigs)
    false = np.isin(_keys(given, "site"), _keys(truth.table, "site")[states == HOMOZYGOUS])
    tallies = [
        [*np.bincount(loci >> 32, minlength=count).tolist(), len(loci)]
        for loci in (truth.table["locus"][states == PHASED], given["locus"][false])
    ]
    for part, *counts in zip(by_contig(chain.loci >> 32, count), *tallies, strict=True):
        yield _score(_Chain(*(column[part] for column in chain)), *counts)


def _score(chain: _Chain, true_heterozygotes: int, false_heterozygotes: int) -> Scores:
    block = np.cumsum(chain.opens) - 1
    sizes, agreeing = np.bincount(block), np.bincount(block, chain.agrees)
    hamming, sites = int(np.minimum(agreeing, sizes - agreeing).sum()), int(sizes[sizes > 1].sum())
    cuts = chain.opens | chain.switches
    spans = chain.loci[np.roll(cuts, -1)] - chain.loci[cuts]
    switches, flips, spanned = int(chain.switches.sum()), int(chain.flips.sum()), int(spans.sum())
    return Scores(
        true_heterozygotes,
        int((sizes > 1).sum()),
        sites,
        len(block) - len(sizes),
        switches,
        flips,
        switches + flips,
        switches + 2 * flips,
        hamming,
        1 - hamming / sites if sites else float("nan"),
        false_heterozygotes,
        n50(spans, spanned),
        round(float(np.square(spans, dtype=float).sum()) / max(spanned, 1) / 1000, 1),
    )


def _error_rows(chain: _Chain, contigs: list[str]) -> Iterator[tuple[str, int, int, str]]:
    """A switch runs from the site before it to the one after; a flip is the wrong site itself."""
    wrong = np.flatnonzero(chain.switches | chain.flips)
    starts, ends = chain.loci[wrong - chain.switches[wrong]], chain.loci[wrong]
    for start, end, flip in sorted(zip(starts, ends, chain.flips[wrong], strict=True)):
        first, last = max(start & POSITION_MASK, 1), end & POSITION_MASK
        yield contigs[start >> 32], first - 1, last, "flip" if flip else "switch"
