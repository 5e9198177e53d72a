"""Statistics of many groups of whole numbers at once, since a genome may have 100,000 contigs."""

import numpy as np


class Grouped:
    """Each result has a value for each group: 0 for an empty one, or NaN for an average."""

    def __init__(self, values: np.ndarray, groups: np.ndarray, count: int) -> None:
        order = np.lexsort((-values, groups))
        self._falling = np.append(values[order], 0)  # an empty group points at the last
        self._running = np.append(0, np.cumsum(values[order], dtype=np.int64))
        bounds = np.searchsorted(groups[order], np.arange(count + 1))
        self._starts, self._ends = bounds[:-1], bounds[1:]
        self.counts = np.diff(bounds)
        self.sums = np.diff(self._running[bounds])

    def largest(self) -> np.ndarray:
        return self._at(self._starts)

    def smallest(self) -> np.ndarray:
        return self._at(self._ends - 1)

    def means(self) -> np.ndarray:
        return share(self.sums, self.counts)

    def medians(self) -> np.ndarray:
        upper = self._at(self._starts + (self.counts - 1) // 2)
        lower = self._at(self._starts + self.counts // 2)
        return np.where(self.counts > 0, (upper + lower) / 2, np.nan)

    def n50s(self, totals: np.ndarray) -> np.ndarray:
        """The value at which the largest first reach half of the total, or 0 if they never do."""
        reached = np.searchsorted(self._running[1:], self._running[self._starts] + totals / 2)
        return self._at(np.maximum(reached, self._starts))

    def _at(self, indexes: np.ndarray) -> np.ndarray:
        inside = (self._starts <= indexes) & (indexes < self._ends)
        return self._falling[np.where(inside, indexes, -1)]


def share(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return np.divide(parts, wholes, out=np.full(len(parts), np.nan), where=wholes > 0)


def n50(lengths: np.ndarray) -> int:
    whole = Grouped(lengths, np.zeros(len(lengths), int), 1)
    return int(whole.n50s(whole.sums)[0])
