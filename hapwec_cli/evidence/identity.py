"""Noticing that the reads are not from the individual that the calls are from."""

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.collecting import Step
from hapwec_cli.evidence.sites import PROBE
from hapwec_cli.model.matrix import SUBSTITUTION
from hapwec_cli.model.observations import SPLICED

_CLEAR_SCORE = 10
_MIN_DEPTH, _MIN_PROBE_DEPTH = 8, 4
_MIN_SITES, _MIN_REGIONAL_SITES, _CERTAIN_SITES = 15, 500, 2_000
# Between unrelated people about 55% of heterozygous and 35% of homozygous calls disagree.
_MOST_HETEROZYGOUS, _MOST_HETEROZYGOUS_ALONE, _MOST_HOMOZYGOUS = 0.3, 0.45, 0.15


class IdentityCheck:
    """Counts, per sample, the substitutions with enough reads and those that they contradict."""

    def __init__(self, samples: list[str], vcf_name: str, regional: bool = False) -> None:
        """A `regional` job may get just one small contig of false calls, which is no mix-up."""
        self._enough_alone = _MIN_REGIONAL_SITES if regional else _MIN_SITES
        self._samples, self._vcf_name = samples, vcf_name
        self._counts = np.zeros((len(samples), 2, 2), np.int64)  # sample, probe, contradicted

    def add(self, step: Step) -> Step:
        seen = step.observations
        if not len(seen):
            return step
        site, clear = seen["site"].copy(), seen["quality"] >= _CLEAR_SCORE
        firsts = np.flatnonzero(np.diff(site, prepend=-1))
        higher = np.add.reduceat(clear & (seen["allele"] > 0), firsts, dtype=np.int32)
        lower = np.add.reduceat(clear & (seen["allele"] == 0), firsts, dtype=np.int32)
        sites, depth = step.group.sites.table.take(site[firsts]), higher + lower
        probe = sites["role"] == PROBE
        contradicted = np.where(
            probe, lower > 0.3 * depth, np.minimum(higher, lower) < 0.08 * depth
        )
        usable = (depth >= np.where(probe, _MIN_PROBE_DEPTH, _MIN_DEPTH)) & (
            seen["context"][firsts] == SUBSTITUTION
        )
        # A gene may express one allele only.
        usable &= probe | (seen["flags"][firsts] & SPLICED == 0)
        np.add.at(self._counts, (sites["sample"], probe * 1, contradicted * 1), usable)
        self._judge(_CERTAIN_SITES, final=False)
        return step

    def finish(self) -> None:
        self._judge(_MIN_SITES, final=True)

    def _judge(self, enough: int, final: bool) -> None:
        totals = self._counts.sum(2)
        heterozygous, homozygous = (self._counts[:, :, 1] / np.maximum(totals, 1)).T
        # False calls and lost heterozygosity spare the homozygous calls; a mix-up does not.
        wrong = np.where(
            totals[:, 1] >= _MIN_SITES,
            (heterozygous > _MOST_HETEROZYGOUS) & (homozygous > _MOST_HOMOZYGOUS),
            (heterozygous > _MOST_HETEROZYGOUS_ALONE)
            & final
            & (totals[:, 0] >= self._enough_alone),
        )
        for sample in np.flatnonzero(wrong & (totals[:, 0] >= enough)):
            raise HapwecError(
                f"{self._vcf_name}: the reads contradict {heterozygous[sample]:.0%} of the"
                f" heterozygous calls of sample {self._samples[sample]}, so they seem to be another"
                " individual's; check for a mix-up, or add --no-identity-check"
            )
