"""The tags by which aligners of bisulfite and EM-seq reads say which bases were converted."""

import numpy as np

from hapwec_cli.formats.files.binary import load_uint8
from hapwec_cli.model.observations import C_TO_T, G_TO_A
from hapwec_cli.runtime.kernels import helper

# A read from the reference's forward strand shows C as T, and one from the other shows G as A.
_BY_REFERENCE_STRAND = [
    ("XG:Z:CT", "XG:Z:GA"),  # Bismark, DRAGEN, BSBolt
    ("YD:Z:f", "YD:Z:r"),  # bwa-meth
    ("YD:A:f", "YD:A:r"),  # BISCUIT
    ("ZS:Z:++", "ZS:Z:-+"),  # BSMAP
    ("ZS:Z:+-", "ZS:Z:--"),
    ("XB:A:C", "XB:A:G"),  # gemBS
    ("XO:Z:+FW", "XO:Z:-FW"),  # BS-Seeker2
    ("XO:Z:+RC", "XO:Z:-RC"),
    ("YZ:A:+", "YZ:A:-"),  # HISAT-3N
    ("ZB:Z:CT", "ZB:Z:GA"),  # Novoalign
]
# These describe the read as it was sequenced, so they swap for a reversed alignment.
_BY_READ_STRAND = [("CV:A:T", "CV:A:A")]  # abismal
_UNKNOWN_STRAND = "YD:A:u"  # BISCUIT

# Each tag, with its meaning for a forward and for a reversed alignment.
_MEANINGS = {
    **{top: (C_TO_T, C_TO_T) for top, _ in _BY_REFERENCE_STRAND},
    **{bottom: (G_TO_A, G_TO_A) for _, bottom in _BY_REFERENCE_STRAND},
    **{t_rich: (C_TO_T, G_TO_A) for t_rich, _ in _BY_READ_STRAND},
    **{a_rich: (G_TO_A, C_TO_T) for _, a_rich in _BY_READ_STRAND},
    _UNKNOWN_STRAND: (C_TO_T | G_TO_A, C_TO_T | G_TO_A),
}
CONVERSION_TAGS = sorted({tag[:2] for tag in _MEANINGS})
_WORDS = np.array([int.from_bytes(tag.replace(":", "").encode(), "little") for tag in _MEANINGS])
_FLAGS = np.array(list(_MEANINGS.values()))
_LONGEST = 7  # bytes, with name, type and the NUL that ends a string
_STARTS_ONE = np.zeros(256, np.bool_)
_STARTS_ONE[[ord(tag[0]) for tag in CONVERSION_TAGS]] = True


@helper
def conversion_flags(data: np.ndarray, start: int, end: int, reverse: bool) -> int:
    """The observation flags that the tag from `start` to `end` stands for, if any."""
    if end - start > _LONGEST or not _STARTS_ONE[load_uint8(data, start)]:
        return 0
    word = 0
    for offset in range(end - start):
        word |= load_uint8(data, start + offset) << 8 * offset
    for index in range(len(_WORDS)):
        if _WORDS[index] == word:
            return _FLAGS[index, int(reverse)]
    return 0
