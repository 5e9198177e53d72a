"""The phase that a VCF states, for all the samples that have reads."""

from collections.abc import Sequence

import numpy as np

from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.formats.regions import MAX_POSITION
from hapwec_cli.formats.vcf.call_sets import MAX_FILES, Calls
from hapwec_cli.formats.vcf.phase_sets import Blocks, find_blocks
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import MAX_PLOIDY

NO_BLOCK = -1

# Ranges count from 0 and are half-open.
BLOCK = np.dtype(
    [
        ("sample", np.int32),
        ("phase_set", np.int32),
        ("ploidy", np.int32),
        ("start", np.int32),  # from its first site to its last
        ("end", np.int32),
        ("room_start", np.int32),  # how far it could be widened before it met another block
        ("room_end", np.int32),
    ]
)
SITE_PHASE = np.dtype(
    [("block", np.int32), ("alleles", np.int16, MAX_PLOIDY), ("quality", np.uint8)], align=True
)


class KnownPhase:
    def __init__(self, samples: Sequence[Calls]) -> None:
        """Each sample's table holds its phased calls and no others."""
        blocks, phases, keys = [], [], [np.empty(0, np.int64)]
        self.reference_shares = np.zeros(len(samples))  # on the haplotype with the most REF
        block_count = 0
        for sample, calls in enumerate(own.table for own in samples):
            found = find_blocks(calls)
            phase = np.empty(len(calls), SITE_PHASE)
            phase["block"] = found.of_call + block_count
            phase["alleles"], phase["quality"] = calls["alleles"], calls["site_quality"]
            phases.append(phase)
            keys.append(_keys(calls))
            blocks.append(_block_table(found, sample))
            block_count += len(found.sizes)
            is_reference = (calls["alleles"] == 0) & (
                np.arange(MAX_PLOIDY) < calls["ploidy"][:, None]
            )
            self.reference_shares[sample] = is_reference.sum(0).max() / max(len(calls), 1)
        self.blocks = join_rows(blocks, BLOCK)
        self.highest_ploidy = int(self.blocks["ploidy"].max(initial=2))
        all_keys = np.concatenate(keys)
        order = np.argsort(all_keys, kind="stable")
        unphased = np.array([(NO_BLOCK, 0, 0)], SITE_PHASE)
        self._keys = np.append(all_keys[order], -1)
        self._phases = join_rows([join_rows(phases, SITE_PHASE).take(order), unphased], SITE_PHASE)

    def of_sites(self, table: np.ndarray) -> np.ndarray:
        """A `SITE_PHASE` for each of these sites."""
        keys = _keys(table)
        rows = np.searchsorted(self._keys[:-1], keys)
        return self._phases.take(np.where(self._keys[rows] == keys, rows, -1))


def _keys(calls: np.ndarray) -> np.ndarray:
    """What names a call among phased calls and sites alike."""
    return locus_at(calls["sample"] * MAX_FILES + calls["file"], calls["record"])


def _block_table(blocks: Blocks, sample: int) -> np.ndarray:
    table = np.empty(len(blocks.sizes), BLOCK)
    table["sample"], table["phase_set"], table["ploidy"] = (
        sample,
        blocks.phase_sets,
        blocks.ploidies,
    )
    table["start"], table["end"] = blocks.firsts - 1, blocks.lasts
    origins = locus_at(blocks.contigs, 0)
    starts, ends = origins + table["start"], origins + table["end"]
    reached = np.append(0, np.maximum.accumulate(ends))  # by the blocks before each
    following = np.searchsorted(starts, ends)
    next_start = np.append(starts, np.iinfo(np.int64).max)[following]
    room_end = np.where(reached[following] > ends, ends, next_start)
    table["room_start"] = np.clip(reached[:-1] - origins, 0, table["start"])
    table["room_end"] = np.minimum(room_end - origins, MAX_POSITION)
    return table
