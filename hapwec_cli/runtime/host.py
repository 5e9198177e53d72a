"""What a job may take of the machine, and what it borrows from the Python that called it."""

import errno
import math
import os
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from hapwec_cli.errors import HapwecError, with_causes

_OWN_GROUPS, _GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_TOO_MANY_FILES = (
    "too many open files; raise the limit with ulimit -n, or give fewer files or threads"
)
_TOO_MANY_THREADS = (
    "cannot start another thread or process; give fewer with --threads, or raise the limits"
    " on processes and memory (ulimit -u, ulimit -v)"
)


def available_cores() -> int:
    """The cores that this job may use: in a cluster or container, fewer than the machine has."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, _cpu_quotas())])


def _cpu_quotas() -> Iterator[float]:
    """In cores, of this process's control groups and of those above them."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            for level in (Path(group), *Path(group).parents):
                folder = _GROUP_ROOT / controllers / level.relative_to("/")
                with suppress(OSError, ValueError):  # without a quota: no file, "max" or -1
                    words = " ".join((folder / name).read_text() for name in files).split()
                    quota, period = map(int, words)
                    if quota > 0:
                        yield quota / period


@contextmanager
def naming_limits() -> Iterator[None]:
    """Whichever step meets a limit of the system, and whatever it blames, name the limit."""
    try:
        yield
    except Exception as error:
        for cause in with_causes(error):
            if os.strerror(errno.EMFILE) in str(cause):  # also from an import, or from a child
                raise HapwecError(_TOO_MANY_FILES) from error
            if "can't start new thread" in str(cause) or _is_failed_fork(cause):
                raise HapwecError(_TOO_MANY_THREADS) from error
        raise


def _is_failed_fork(error: BaseException) -> bool:
    """EAGAIN alone does not show it: pysam reports whatever errno was last set."""
    modules = (frame.f_globals["__name__"] for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, BlockingIOError) and "subprocess" in modules


class _SharedSetting:
    """A setting of the whole process, changed while any job needs it and then put back."""

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change, self._undo = change, ExitStack()
        self._lock, self._jobs = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._undo.enter_context(self._change())
            self._jobs += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._undo.close()


@contextmanager
def _silence_htslib() -> Iterator[None]:
    import pysam

    verbosity = pysam.set_verbosity(0)
    try:
        yield
    finally:
        pysam.set_verbosity(verbosity)


def _limit_blas() -> AbstractContextManager[object]:
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


quiet_htslib = _SharedSetting(_silence_htslib)
one_blas_thread = _SharedSetting(_limit_blas)
