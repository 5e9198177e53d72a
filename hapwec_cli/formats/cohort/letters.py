"""Genotypes that are written as letters: AG or A/G, and A, H and B in a cross."""

import re
from functools import cache

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.tables.spreadsheets import MISSING

NOT_LETTERS = 255
_LETTERS = re.compile(r"([A-Z])(?:[/|]?([A-Z]))?")
_A, _B, _NOT_A, _NOT_B, _HETEROZYGOUS = b"ABCDH"
# A dominant marker of an intercross leaves a heterozygote twice as likely as the homozygote.
_COPIES_OF_B = {_A: 0, _HETEROZYGOUS: 1, _B: 2, _NOT_A: 4 / 3, _NOT_B: 2 / 3}


@cache
def letters_of(cell: str) -> bytes:
    """Two bytes: a call's letters, with zero for each that it lacks."""
    cell = cell.strip().upper()
    if cell.lower() in MISSING or cell in ("N", "NN", "N/N", "00"):
        return bytes(2)
    found = _LETTERS.fullmatch(cell)
    return (found[1] + (found[2] or "\0")).encode() if found else bytes([NOT_LETTERS] * 2)


def count_letters(
    letters: np.ndarray, source: str, names: list[str]
) -> tuple[np.ndarray, list[str]]:
    """Count each marker's later letter in the alphabet. `letters` is markers by samples by two."""
    first, second = letters[..., 0], letters[..., 1]
    single = (first > 0) & (second == 0)
    alone = set(np.flatnonzero(np.bincount(first[single])).tolist())
    if {_A, _HETEROZYGOUS, _B} <= alone <= _COPIES_OF_B.keys() and not second.any():
        copies = np.full(NOT_LETTERS, np.nan, np.float32)
        copies[list(_COPIES_OF_B)] = list(_COPIES_OF_B.values())
        return copies[first], ["B"] * len(names)
    mixed = single & (first == _HETEROZYGOUS) & (len(alone) > 2)
    if mixed.any() or second.any():  # beside heterozygotes, a lone letter is a homozygote
        second[single] = first[single]
    letters[mixed] = 0
    counted = letters.max(axis=(1, 2))
    lowest = np.where(letters > 0, letters, NOT_LETTERS).min(axis=(1, 2))
    third = (letters > lowest[:, None, None]) & (letters < counted[:, None, None])
    for marker in np.flatnonzero(third.any(axis=(1, 2)))[:1]:
        found = ", ".join(chr(letter) for letter in np.unique(letters[marker]) if letter)
        raise HapwecError(
            f"{source}, column {names[marker]!r}: has the letters {found}, but a marker"
            " has two; write missing calls as NA, or code the genotypes as numbers"
        )
    counts = (letters == counted[:, None, None]).sum(axis=2, dtype=np.float32)
    counts[first == 0] = np.nan
    counts[mixed] = 1
    return counts, [chr(letter).strip("\0") for letter in counted]
