"""One FORMAT value of every sample, as text for numpy to convert."""

import numpy as np

from hapwec_cli.formats.files.binary import TAB, find_byte
from hapwec_cli.formats.vcf.lines import (
    COLON,
    FORMAT,
    LINE_END,
    SAMPLES,
    VcfBatch,
    key_slot,
    nth_part,
)
from hapwec_cli.runtime.kernels import kernel

_USUAL_BYTES, _MOST_BYTES = 12, 256


def sample_values(batch: VcfBatch, key: bytes, samples: int) -> np.ndarray:
    """Byte strings, records by samples, for a key of two letters. An absent value is empty."""

    def copied(width: int) -> tuple[np.ndarray, int]:
        values = np.zeros((len(batch.positions), samples, width), np.uint8)
        longest = _copy_values(batch.text, batch.fields, int.from_bytes(key, "little"), values)
        return values.view(f"S{width}")[..., 0], longest

    values, longest = copied(_USUAL_BYTES)
    return values if longest <= _USUAL_BYTES else copied(min(longest, _MOST_BYTES))[0]


@kernel
def _copy_values(text: np.ndarray, fields: np.ndarray, key: int, values: np.ndarray) -> int:
    """Copies as much of each value as has room, and returns the length of the longest."""
    longest = 0
    for record in range(len(fields)):
        call = fields[record, SAMPLES]
        slot = key_slot(text, fields[record, FORMAT], call - 1, key)
        if slot < 0:
            continue
        for sample in range(values.shape[1]):
            call_end = find_byte(text, call, fields[record, LINE_END] - 1, TAB)
            start, end = nth_part(text, call, call_end, COLON, slot)
            for offset in range(min(end - start, values.shape[2])):
                values[record, sample, offset] = text[start + offset]
            longest = max(longest, end - start)
            call = call_end + 1
    return longest
