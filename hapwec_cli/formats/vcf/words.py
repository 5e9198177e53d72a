"""Recognising keys and other fixed words in a VCF's text, inside kernels."""

from collections.abc import Iterable

import numpy as np

from hapwec_cli.formats.files.binary import load_uint8
from hapwec_cli.runtime.kernels import helper

_BASE, _MASK = 257, 2**54 - 1  # exact up to six letters, and no step overflows


def code_of(word: str) -> int:
    """The number that `read_word` gives for this word."""
    code = 0
    for byte in word.encode():
        code = (code * _BASE + byte) & _MASK
    return code


def codes_of(words: Iterable[str]) -> np.ndarray:
    return np.array([code_of(word) for word in words])


@helper
def read_word(text: np.ndarray, start: int, end: int) -> int:
    code = 0
    for at in range(start, end):
        code = (code * _BASE + load_uint8(text, at)) & _MASK
    return code


@helper
def which_word(text: np.ndarray, start: int, end: int, codes: np.ndarray, default: int) -> int:
    code = read_word(text, start, end)
    for index in range(len(codes)):
        if codes[index] == code:
            return index
    return default
