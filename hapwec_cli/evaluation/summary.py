"""What a run did: counts that add up to the input, and timings."""

import logging
import resource
import sys
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from hapwec_cli.evaluation.grouped import n50
from hapwec_cli.evidence.calls.site_store import Group
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.model.loci import contig_of, locus_at
from hapwec_cli.model.phase import NOT_HETEROZYGOUS, Reason

log = logging.getLogger(__name__)
_NO_CALLS = "no call has a heterozygous GT; check the VCF and any --region"
_ADVICE = {
    "no_reads": "no usable read covers most calls; check the coverage, read groups and --min-mapq",
    "no_link": "no molecule joins two calls; use longer reads, or add --hic if these are Hi-C",
    "filtered": "most calls failed a FILTER; to phase them, add --include-filtered",
}


@dataclass(frozen=True)
class SampleSummary:
    """`heterozygous` is `phased` plus all of `unphased`, which counts calls by their reason."""

    heterozygous: int
    phased: int
    unphased: dict[str, int]
    blocks: int
    block_n50: int  # half of all blocks' summed span, in bases, lies in blocks this long or longer


@dataclass(frozen=True)
class Summary:
    version: str
    samples: dict[str, SampleSummary]
    records: int
    threads: int
    seconds: dict[str, float]  # of "variants", "phasing" and "writing", and their "total"
    peak_memory_mb: int

    def lines(self) -> list[str]:
        lines = []
        for name, sample in self.samples.items():
            lines.append(
                f"{name}: {sample.phased:,} of {sample.heterozygous:,} heterozygous sites phased,"
                f" in {sample.blocks:,} block{'s' * (sample.blocks != 1)}"
                f" with an N50 of {sample.block_n50:,} bases"
            )
            if reasons := [f"{count:,} {why}" for why, count in sample.unphased.items() if count]:
                lines.append(f"{name}: unphased: {', '.join(reasons)}")
        return [*lines, f"{self.seconds['total']:.1f} s, peak memory {self.peak_memory_mb:,} MB"]

    def explain_empty_samples(self) -> None:
        """No error, since one job of many may well have nothing to phase; but never silent."""
        samples = defaultdict(list)
        for name, sample in self.samples.items():
            if not sample.phased:
                reason = max(sample.unphased, key=sample.unphased.__getitem__)
                advice = _ADVICE.get(reason, "the output gives the reason for each call")
                samples[advice if sample.heterozygous else _NO_CALLS].append(name)
        for advice, names in samples.items():
            log.warning(f"nothing was phased for {some_names(names)}: {advice}")


class Tally:
    def __init__(self, samples: list[str]) -> None:
        self._samples = samples
        self._reasons = np.zeros((len(samples), NOT_HETEROZYGOUS + 1), np.int64)
        self._spans = [[np.empty(0, np.int32)] for _ in samples]

    def add(self, group: Group) -> None:
        starts = group.sites.sample_starts
        for sample, spans in enumerate(self._spans):
            rows = slice(starts[sample], starts[sample + 1])
            phases = group.phases[rows]
            self._reasons[sample] += np.bincount(phases["reason"], minlength=NOT_HETEROZYGOUS + 1)
            phased = phases["reason"] == Reason.PHASED
            loci = group.sites.loci[rows][phased][::-1]
            firsts = locus_at(contig_of(loci), phases["phase_set"][phased][::-1] - 1)
            firsts, last = np.unique(firsts, return_index=True)
            spans.append((loci[last] - firsts).astype(np.int32))

    def summaries(self) -> dict[str, SampleSummary]:
        summaries = {}
        for name, counts, parts in zip(
            self._samples, self._reasons.tolist(), self._spans, strict=True
        ):
            spans = np.concatenate(parts)
            unphased = {
                reason.name.lower(): counts[reason] for reason in Reason if reason != Reason.PHASED
            }
            summaries[name] = SampleSummary(
                sum(counts[:NOT_HETEROZYGOUS]),
                counts[Reason.PHASED],
                unphased,
                len(spans),
                n50(spans),
            )
        return summaries


def peak_memory_mb() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)
