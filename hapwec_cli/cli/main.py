"""The `hapwec` command group and the one error boundary."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from importlib import import_module
from typing import Any, NoReturn

import click

from hapwec_cli import __version__
from hapwec_cli.errors import HapwecError

COMMANDS = ["assemble", "haplotag", "stats", "compare", "sequences", "inspect", "associate"]
BAD_INPUT = 1
KILLED_BY_SIGNAL = 128
_PATIENCE = 0.1  # seconds
_signals_received: list[int] = []


class LazyGroup(click.Group):
    """Finds each command as `command` in the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"hapwec_cli.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            print(end="", flush=True)  # unlike sys.stdout.flush, fine if it is closed
        except BrokenPipeError:
            _drop_standard_output()
            sys.exit(KILLED_BY_SIGNAL + signal.SIGPIPE)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(version)s")
def hapwec() -> None:
    """Work out from sequencing reads which alleles share a chromosome.

    \b
    Start with:
      hapwec assemble sample.bam variants.vcf > phased.vcf
    """


def main() -> NoReturn:
    # BLAS reads these as it loads. Commands run their own threads, which --threads counts.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    gc.set_threshold(200_000)  # loading numba makes many objects and no garbage
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    _insist_on_signals()
    sys.unraisablehook = _repeat_lost_signal
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("hapwec: %(message)s"))
    logging.getLogger("hapwec_cli").addHandler(handler)
    logging.getLogger("hapwec_cli").setLevel(logging.INFO)
    try:
        hapwec.main(prog_name="hapwec", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(f"{error.format_message()} See --help.", error.exit_code)
    except HapwecError as error:
        _fail(str(error), BAD_INPUT)
    except OSError as error:
        _drop_standard_output()
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), BAD_INPUT)
    except MemoryError:
        _fail("out of memory; give the job more, or a smaller part of the input", BAD_INPUT)
    except Exception:
        if not _signals_received:  # a library may turn the stop into an error of its own
            raise
    sys.exit(KILLED_BY_SIGNAL + _signals_received[0] if _signals_received else 0)


def _stop(number: int, frame: object) -> None:
    """Unwind, which removes drafts and ends children. A second signal must not cut that short."""
    _signals_received.append(number)
    if len(_signals_received) == 1 or not sys.exception():
        sys.exit(KILLED_BY_SIGNAL + number)


def _insist_on_signals() -> None:
    """A signal that comes just before a read of a silent pipe would wait until that read ends."""
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    signal.set_wakeup_fd(sink, warn_on_full_buffer=False)
    main_thread = threading.get_ident()

    def repeat() -> None:
        (number,) = os.read(source, 1)
        time.sleep(_PATIENCE)
        while not _signals_received:
            signal.pthread_kill(main_thread, number)
            time.sleep(_PATIENCE)

    threading.Thread(target=repeat, daemon=True).start()


def _repeat_lost_signal(lost: Any) -> None:
    """Python drops an exception that strikes in a destructor or a callback from LLVM."""
    if not isinstance(lost.exc_value, SystemExit):
        return sys.__unraisablehook__(lost)
    threading.Timer(0.02, os.kill, (os.getpid(), _signals_received[0])).start()


def _drop_standard_output() -> None:
    """Python flushes again on exit, and would report the same failure a second time."""
    if sys.stdout:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"hapwec: error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
