"""Ending on a signal by unwinding, which removes drafts and stops children."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hapwec_cli.errors import with_causes

KILLED_BY_SIGNAL = 128
# Those of a terminal, and those that Slurm, LSF and Grid Engine send before they kill a job.
_NAMES = "SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGALRM"
_PATIENCE = 0.1  # seconds


class _Stop(BaseException):
    pass


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """After a signal the process exits with its status, whatever a library made of the stop."""
    received: list[int] = []
    working = True

    def stop(number: int, frame: object) -> None:
        received.append(number)
        unwinding = any(isinstance(error, _Stop) for error in with_causes(sys.exception()))
        if working and not unwinding:
            raise _Stop

    _repeat_first_signal()
    sys.unraisablehook = _hide_lost_stop
    try:
        for number in (getattr(signal, name) for name in _NAMES):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, stop)
        yield
    finally:
        working = False
        if received:
            signal.signal(received[0], signal.SIG_IGN)
            sys.exit(KILLED_BY_SIGNAL + received[0])


def _repeat_first_signal() -> None:
    """One signal may not be enough.

    If it comes just before a read of a silent pipe, it waits until that read ends. If it strikes
    in a destructor or a callback from LLVM, Python drops the exception.
    """
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    signal.set_wakeup_fd(sink, warn_on_full_buffer=False)
    main_thread = threading.get_ident()

    def repeat() -> None:
        (number,) = os.read(source, 1)
        while True:
            time.sleep(_PATIENCE)
            signal.pthread_kill(main_thread, number)

    with suppress(RuntimeError):  # a job that may start no thread can still run
        threading.Thread(target=repeat, daemon=True).start()


def _hide_lost_stop(lost: Any) -> None:
    if not isinstance(lost.exc_value, _Stop):
        sys.__unraisablehook__(lost)
