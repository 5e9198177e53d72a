"""Noticing that the reads are not from the individual that the calls are from.

The right person's reads contradict calls too: false calls come in clusters, and a tumour or a file
of one haplotype lacks an allele over long runs. Another person's do so all along the genome, in
between calls that they agree with, and at homozygous calls as well.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.calls.sites import PROBE
from hapwec_cli.evidence.collecting import Step
from hapwec_cli.evidence.molecules.libraries import LEAST_SPLICED_SHARE
from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.model.matrix import MAX_PLOIDY, SUBSTITUTION
from hapwec_cli.model.observations import SPLICED

# What the reads show at a heterozygous call, and at a homozygous one that is probed.
_ALL_ALLELES, _UNCLEAR, _ONLY_REFERENCE, _LACKS_AN_ALLELE, _AGREES, _MIXED, _OPPOSITE = range(7)
_VERDICT = np.dtype(
    [("locus", np.int64), ("sample", np.int32), ("ploidy", np.int16), ("shown", np.int16)]
)

_CLEAR_QUALITY = 10
_LEAST_READS = 4  # expected of a call's rarest allele: all miss it by chance 1 time in 100 at most
_LACKING, _PRESENT = 0.16, 0.6  # of the reads that an allele's copies should have
_MIXED_SHARE, _OPPOSITE_SHARE = 0.3, 0.9  # of REF at a homozygous call

_LONGEST_SPAN = 10_000  # a call stands for the bases back to the last one, so a cluster is light
_CLUSTER_BASES = 1_000  # calls within this many bases may all fail for one cause
_LONG_RUN = 8  # calls without one that shows all its alleles

_LEAST_CALLS, _LEAST_REGIONAL_CALLS, _LEAST_CLUSTERS = 15, 500, 5
_BATCH_CALLS = 20_000  # of each sample; about 1% of a human genome
# Unrelated people differ at about 35% of the homozygous calls and 55% of the heterozygous ones.
# Half of those calls lie outside long runs, and there 40% differ; with a parent, 30%.
_MOST_WITH_BOTH, _MOST_CONTRADICTED, _MOST_SCATTERED, _LEAST_OUTSIDE_RUNS = 0.15, 0.4, 0.3, 0.35
# A haplotype has REF at about half of the heterozygous calls, though at all over some stretches.
_MOST_REFERENCE, _LONGEST_REFERENCE = 0.8, 30


class _Tally(NamedTuple):
    """For each sample, numbers of calls and then the bases that calls stand for."""

    heterozygous_calls: np.ndarray
    copies: np.ndarray  # of all heterozygous calls
    homozygous_calls: np.ndarray
    contradicted_clusters: np.ndarray
    heterozygous: np.ndarray
    contradicted: np.ndarray
    only_reference: np.ndarray
    outside_runs: np.ndarray
    contradicted_outside_runs: np.ndarray
    homozygous: np.ndarray
    homozygous_contradicted: np.ndarray
    homozygous_opposite: np.ndarray

    @property
    def contradicted_share(self) -> np.ndarray:
        return _share(self.contradicted, self.heterozygous)

    @property
    def scattered_share(self) -> np.ndarray:
        return _share(self.contradicted_outside_runs, self.outside_runs)


class IdentityCheck:
    """Holds each sample's substitutions against its reads, as the steps pass through."""

    def __init__(
        self,
        samples: list[str],
        vcf_name: str,
        regional: bool = False,
        reference_shares: Sequence[float] | np.ndarray = (0,),
    ) -> None:
        """A `regional` job may get just one small contig of false calls, which is no mix-up.

        `reference_shares` is, where the phase is known, the most REF that a haplotype has.
        """
        self._samples, self._vcf_name = samples, vcf_name
        self._least_alone = _LEAST_REGIONAL_CALLS if regional else _LEAST_CALLS
        self._has_reference_haplotype = np.greater(reference_shares, _MOST_REFERENCE)
        self._totals = np.zeros((len(_Tally._fields), len(samples)))
        self._observations, self._spliced = np.zeros((2, len(samples)))
        self._held: list[np.ndarray] = []
        self._held_count = 0

    def add(self, step: Step) -> Step:
        seen, sites = step.observations, step.group.sites
        if not len(seen):
            return step
        self._held.append(_verdicts(step))
        self._held_count += len(self._held[-1])
        sample_starts = np.searchsorted(seen["site"], sites.sample_starts)
        self._observations += np.diff(sample_starts)
        self._spliced += np.diff(
            np.flatnonzero(seen["flags"] & SPLICED).searchsorted(sample_starts)
        )
        if self._held_count >= _BATCH_CALLS * len(self._samples):
            self._judge(final=False)
        return step

    def finish(self) -> None:
        self._judge(final=True)

    def _judge(self, final: bool) -> None:
        self._totals += _tally(join_rows(self._held, _VERDICT), len(self._samples))
        self._held, self._held_count = [], 0
        tally = _Tally(*self._totals)
        alone = _differs_at_heterozygous(tally)
        alone |= _lacks_every_alt(tally) & ~self._has_reference_haplotype
        alone &= final & (tally.heterozygous_calls >= self._least_alone)
        alone &= self._spliced < LEAST_SPLICED_SHARE * self._observations  # genes silence alleles
        wrong = np.where(tally.homozygous_calls >= _LEAST_CALLS, _differs_at_both(tally), alone)
        wrong &= tally.contradicted_clusters >= _LEAST_CLUSTERS
        for sample in np.flatnonzero(wrong):
            share = tally.contradicted_share[sample]
            raise HapwecError(
                f"{self._vcf_name}: the reads contradict {share:.0%} of the"
                f" heterozygous calls of sample {self._samples[sample]}, so they seem to be another"
                " individual's; check for a mix-up, or add --no-identity-check"
            )


def _differs_at_both(tally: _Tally) -> np.ndarray:
    """Two tumours of one person disagree at homozygous calls too, but seldom have opposite ones."""
    homozygous = _share(tally.homozygous_contradicted, tally.homozygous)
    opposite = _share(tally.homozygous_opposite, tally.homozygous) > _MOST_WITH_BOTH
    heterozygous = np.where(opposite, tally.contradicted_share, tally.scattered_share)
    # The more copies another individual has, the less often do they all lack an allele.
    most_heterozygous = _MOST_WITH_BOTH * 2 * _share(tally.heterozygous_calls, tally.copies)
    return (homozygous > _MOST_WITH_BOTH) & (heterozygous > most_heterozygous)


def _differs_at_heterozygous(tally: _Tally) -> np.ndarray:
    return (
        (tally.contradicted_share > _MOST_CONTRADICTED)
        & (tally.scattered_share > _MOST_SCATTERED)
        & (_share(tally.outside_runs, tally.heterozygous) > _LEAST_OUTSIDE_RUNS)
    )


def _lacks_every_alt(tally: _Tally) -> np.ndarray:
    only_reference = _share(tally.only_reference, tally.heterozygous)
    return (only_reference > _MOST_REFERENCE) & (tally.contradicted_clusters >= _LONGEST_REFERENCE)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1)


def _verdicts(step: Step) -> np.ndarray:
    """What the reads show at each of a step's substitutions that has enough of them."""
    seen, sites = step.observations, step.group.sites
    opens_site = np.diff(seen["site"], prepend=-1) != 0
    firsts = np.flatnonzero(opens_site)
    cells = (np.cumsum(opens_site) - 1) * MAX_PLOIDY + seen["allele"]
    clear = seen["quality"] >= _CLEAR_QUALITY
    counts = np.bincount(cells[clear], minlength=len(firsts) * MAX_PLOIDY).reshape(-1, MAX_PLOIDY)
    chosen, depths = seen["site"][firsts], counts.sum(1)
    table = sites.table.take(chosen)
    expected = table["copies"] * (depths / table["ploidy"])[:, None]
    called = table["copies"] > 0
    reference_reads = counts[:, 0] * (table["numbers"][:, 0] == 0)

    verdicts = np.empty(len(chosen), _VERDICT)
    verdicts["locus"], verdicts["sample"] = sites.loci[chosen], table["sample"]
    verdicts["ploidy"] = table["ploidy"]
    lacks_an_allele = (counts < _LACKING * expected).any(1)
    only_reference = lacks_an_allele & (reference_reads > _OPPOSITE_SHARE * depths)
    heterozygous = np.select(
        [only_reference, lacks_an_allele, (counts >= _PRESENT * expected).all(1)],
        [_ONLY_REFERENCE, _LACKS_AN_ALLELE, _ALL_ALLELES],
        _UNCLEAR,
    )
    homozygous = np.select(
        [reference_reads > _OPPOSITE_SHARE * depths, reference_reads > _MIXED_SHARE * depths],
        [_OPPOSITE, _MIXED],
        _AGREES,
    )
    verdicts["shown"] = np.where(table["role"] == PROBE, homozygous, heterozygous)
    deep = ((expected >= _LEAST_READS) | ~called).all(1)
    return verdicts.compress(deep & (seen["context"][firsts] == SUBSTITUTION))


def _tally(verdicts: np.ndarray, sample_count: int) -> _Tally:
    verdicts = verdicts.take(np.argsort(verdicts["sample"], kind="stable"))
    calls = verdicts.compress(verdicts["shown"] < _AGREES)
    probes = verdicts.compress(verdicts["shown"] >= _AGREES)

    def count(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(rows["sample"], weights, sample_count)

    spans, probe_spans = _spans(calls), _spans(probes)
    contradicted, outside_runs = calls["shown"] >= _ONLY_REFERENCE, ~_in_long_run(calls)
    failed = calls.compress(contradicted)
    return _Tally(
        heterozygous_calls=count(calls),
        copies=count(calls, calls["ploidy"]),
        homozygous_calls=count(probes),
        contradicted_clusters=count(
            failed, np.diff(failed["locus"] // _CLUSTER_BASES, prepend=-1) != 0
        ),
        heterozygous=count(calls, spans),
        contradicted=count(calls, spans * contradicted),
        only_reference=count(calls, spans * (calls["shown"] == _ONLY_REFERENCE)),
        outside_runs=count(calls, spans * outside_runs),
        contradicted_outside_runs=count(calls, spans * (contradicted & outside_runs)),
        homozygous=count(probes, probe_spans),
        homozygous_contradicted=count(probes, probe_spans * (probes["shown"] != _AGREES)),
        homozygous_opposite=count(probes, probe_spans * (probes["shown"] == _OPPOSITE)),
    )


def _spans(verdicts: np.ndarray) -> np.ndarray:
    """The bases that each call stands for; a sample's first has one cluster."""
    gaps = np.diff(verdicts["locus"], prepend=verdicts["locus"][:1] + 1)
    return np.where(gaps < 0, _CLUSTER_BASES, np.minimum(gaps, _LONGEST_SPAN))


def _in_long_run(calls: np.ndarray) -> np.ndarray:
    whole = calls["shown"] == _ALL_ALLELES
    runs = np.cumsum(whole | (np.diff(calls["sample"], prepend=-1) != 0))
    return ~whole & (np.bincount(runs, ~whole)[runs] >= _LONG_RUN)
