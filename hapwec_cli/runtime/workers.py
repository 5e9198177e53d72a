"""Running independent pieces of work on threads, with results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np

from hapwec_cli.errors import require_range
from hapwec_cli.runtime.host import available_cores

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def _keep_freed_memory() -> None:
    """Freed buffers go back to the system, and faulting them in again costs a tenth of a run.

    glibc keeps twice as much as the largest block that it has seen freed, if that is under 32 MB:
    see M_MMAP_THRESHOLD in mallopt(3). This block is never touched, and so costs nothing.
    """
    np.empty(31 << 20, np.uint8)


class Workers:
    """One pool for a whole run, so that `threads` bounds all stages together."""

    def __init__(self, threads: int | None) -> None:
        if threads is not None:
            require_range("threads", threads, 1, 1024)
        self.threads = int(threads or available_cores())
        _keep_freed_memory()
        self._pool = ThreadPoolExecutor(self.threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(
        self, work: Callable[[Piece], Result], pieces: Iterable[Piece], ahead: int | None = None
    ) -> Iterator[Result]:
        """Like `map`, running `ahead` by some pieces. A failing piece raises in the caller."""
        if self.threads == 1:
            yield from map(work, pieces)
            return
        pending: deque[Future[Result]] = deque()
        for piece in pieces:
            pending.append(self._pool.submit(work, piece))
            if len(pending) > (2 * self.threads if ahead is None else ahead):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
