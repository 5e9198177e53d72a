"""From the alleles that each molecule shows to the haplotype that it came from."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.collecting import END, Step
from hapwec_cli.evidence.links import MAX_BARCODE_GAP
from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.formats.vcf.phase_sets import find_blocks
from hapwec_cli.formats.vcf.phased_calls import PHASED
from hapwec_cli.model.matrix import SUBSTITUTION
from hapwec_cli.model.observations import ERROR_OF_QUALITY

# Errors that no base quality shows: of PCR, of placing a gap, and of the call itself.
_HIDDEN_ERROR, _HIDDEN_GAP_ERROR = 0.003, 0.02
_UNITS = 16  # per phred. Sums are of whole numbers, so that their order does not matter.

# Evidence is for the first haplotype of `phase_set`, from the sites between `first` and `last`.
VOTE = np.dtype(
    [
        ("molecule", np.int64),
        ("contig", np.int32),
        ("sample", np.int32),
        ("first", np.int32),
        ("last", np.int32),
        ("phase_set", np.int32),
        ("evidence", np.int32),
    ]
)


class Phase(NamedTuple):
    """The phase of some sites."""

    signs: np.ndarray  # 1 if the first haplotype has the higher allele, -1 if not, 0 if unphased
    phase_sets: np.ndarray
    qualities: np.ndarray


class PhasedSites:
    """The phase that a VCF gives, for each of its samples that has reads."""

    def __init__(self, tables: Iterable[np.ndarray]) -> None:
        self._samples = []
        for calls in tables:
            blocks, phased = find_blocks(calls), calls["state"] == PHASED
            signs = np.sign(np.subtract(*calls["alleles"][:, :2].T)).astype(np.int8)
            signs *= phased & (calls["ploidy"] == 2)
            sets = np.append(blocks.phase_sets, 0).astype(np.int32)[blocks.of_call]
            phase = Phase(signs, sets, calls["site_quality"].copy())
            self._samples.append((calls["record"].copy(), phase))
        self.count = sum(np.count_nonzero(phase.signs) for _, phase in self._samples)

    def of_sites(self, table: np.ndarray) -> Phase:
        found = Phase(*(np.zeros(len(table), kind) for kind in (np.int8, np.int32, np.uint8)))
        for sample, (records, phase) in enumerate(self._samples):
            own = table["sample"] == sample
            own &= np.isin(table["record"], records)
            rows = np.searchsorted(records, table["record"][own])
            for column, known in zip(found, phase, strict=True):
                column[own] = known[rows]
        return found


def error_rates(seen: np.ndarray | dict[str, np.ndarray]) -> np.ndarray:
    """The chance that each observation names the wrong allele."""
    odds = ERROR_OF_QUALITY[seen["quality"]]
    hidden = np.where(seen["context"] == SUBSTITUTION, _HIDDEN_ERROR, _HIDDEN_GAP_ERROR)
    return either_fails(odds / (1 + odds), hidden)


def either_fails(one: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    """Two wrongs cancel, since there are only two haplotypes."""
    return one + other - 2 * one * other


def decide(steps: Iterable[Step], phased: PhasedSites, min_quality: int) -> Iterator[np.ndarray]:
    """For each molecule and contig, the vote of its best block, with `evidence` in phred.

    Sorted by contig, molecule and position, a group of contigs at a time.
    """
    held: list[np.ndarray] = []
    for group, seen, reached in steps:
        if not held:
            phase = phased.of_sites(group.sites.table)
        held.append(_cast(seen, group.sites.table, phase))
        if reached == END:
            best = _best_blocks(join_rows(held, VOTE))
            best["evidence"] = np.rint(best["evidence"] / _UNITS)
            yield best.compress(np.abs(best["evidence"]) >= min_quality)
            held = []


def _cast(seen: np.ndarray, table: np.ndarray, phase: Phase) -> np.ndarray:
    """One step's votes, summed as far as they can be, to save memory."""
    seen = seen.compress(phase.signs[seen["site"]] != 0)
    seen["molecule"] = np.where(seen["barcode"], seen["barcode"], seen["molecule"])
    seen = seen.take(np.argsort(seen["molecule"], kind="stable"))
    sites = seen["site"].copy()
    errors = either_fails(
        error_rates(seen), np.minimum(ERROR_OF_QUALITY[phase.qualities[sites]], 0.5)
    )
    weights = 10 * _UNITS * np.log10((1 - errors) / errors) * np.where(seen["allele"], 1, -1)
    # Overlapping mates copy the same molecule's errors, so together they count once.
    reading = np.cumsum(_changes(seen["molecule"], sites)) - 1
    votes = np.empty(len(seen), VOTE)
    votes["evidence"] = np.rint(weights / np.bincount(reading)[reading]) * phase.signs[sites]
    votes["molecule"], votes["phase_set"] = seen["molecule"], phase.phase_sets[sites]
    votes["contig"], votes["sample"] = table["contig"][sites], table["sample"][sites]
    # A barcode is used for several molecules, which only distance tells apart.
    barcoded, positions = seen["barcode"] > 0, table["position"][sites]
    votes["first"] = np.where(barcoded, positions, 0)
    votes["last"] = np.where(barcoded, positions, np.iinfo(np.int32).max)
    return _summed(votes, _new_molecule(votes) | _changes(votes["phase_set"]))


def _best_blocks(votes: np.ndarray) -> np.ndarray:
    votes = votes.take(np.lexsort((votes["sample"], votes["molecule"], votes["contig"])))
    opens = _new_molecule(votes)
    whole, owners = _summed(votes, opens), np.cumsum(opens) - 1
    order = np.argsort((owners << 32) + votes["phase_set"], kind="stable")
    votes = votes.take(order)
    starts = _changes(owners, votes["phase_set"])
    blocks, owners = _summed(votes, starts), owners[starts]
    strongest = np.argsort((owners << 32) - np.abs(blocks["evidence"]), kind="stable")
    for field in ("phase_set", "evidence"):
        whole[field] = blocks[field][strongest[_changes(owners)]]
    return whole


def _changes(*columns: np.ndarray) -> np.ndarray:
    changed = np.ones(len(columns[0]), bool)
    changed[1:] = np.any([column[1:] != column[:-1] for column in columns], 0)
    return changed


def _new_molecule(votes: np.ndarray) -> np.ndarray:
    opens = _changes(votes["molecule"], votes["contig"], votes["sample"])
    opens[1:] |= votes["first"][1:] - MAX_BARCODE_GAP > votes["last"][:-1]
    return opens


def _summed(votes: np.ndarray, opens: np.ndarray) -> np.ndarray:
    firsts = np.flatnonzero(opens)
    sums = votes.take(firsts)
    sums["evidence"] = np.add.reduceat(votes["evidence"], firsts)
    sums["last"] = np.maximum.reduceat(votes["last"], firsts)
    return sums
