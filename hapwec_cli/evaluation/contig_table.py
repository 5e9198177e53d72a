"""The contigs that a table for people shows, when a draft genome has too many."""

import heapq
from collections.abc import Callable
from typing import TypeVar

Values = TypeVar("Values")
MOST_CONTIGS = 1000


def shown_contigs(
    contigs: dict[str, Values], totals: Values, weight: Callable[[Values], int]
) -> list[tuple[str, Values]]:
    """The weightiest in their order, and last the totals of them all."""
    chosen = set(heapq.nlargest(MOST_CONTIGS, contigs, lambda name: weight(contigs[name])))
    return [*(item for item in contigs.items() if item[0] in chosen), ("ALL", totals)]


def note_on_contigs(count: int) -> list[str]:
    note = f"{MOST_CONTIGS:,} of {count:,} contigs are shown; ALL and --tsv have every one"
    return [note] if count > MOST_CONTIGS else []
