"""Matching contigs between files that name them differently."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice


def match_contigs(names: Collection[str], others: Collection[str]) -> dict[str, str]:
    """Each name's match in `others`: the same, or the only one that differs by `chr`."""
    matched = {name: name for name in names if name in others}
    if len(matched) in (len(names), len(others)):
        return matched
    spellings: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, group in enumerate((names, others)):
        for name in group:
            spellings[bare_name(name)][side].append(name)
    return matched | {a[0]: b[0] for a, b in spellings.values() if len(a) == len(b) == 1}


def bare_name(name: str) -> str:
    """One spelling for `chr1` and `1`, and for `chrM` and `MT`."""
    bare = name[3:] if name[:3].lower() == "chr" else name
    return "MT" if bare == "M" else bare


def some_names(names: Iterable[str], shown: int = 5) -> str:
    first = list(islice(names, shown + 1))
    return ", ".join(first[:shown]) + ", ..." * (len(first) > shown) or "none"
