"""The `hapwec` command group and the one error boundary."""

import gc
import logging
import os
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from hapwec_cli import __version__
from hapwec_cli.cli.signals import KILLED_BY_SIGNAL, stopping_on_signals
from hapwec_cli.errors import HapwecError
from hapwec_cli.runtime.host import naming_limits

COMMANDS = "assemble haplotag stats compare sequences inspect associate compile".split()
BAD_INPUT = 1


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
    _prepare_process()
    try:
        with stopping_on_signals(), naming_limits():
            hapwec.main(prog_name="hapwec", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(f"{error.format_message()} See --help.", error.exit_code)
    except HapwecError as error:
        _fail(str(error), BAD_INPUT)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), BAD_INPUT)
    except MemoryError:
        _fail("out of memory; give the job more, or a smaller part of the input", BAD_INPUT)
    gc.freeze()  # or Python searches all of numba for garbage on its way out
    sys.exit(0)


def _prepare_process() -> None:
    """What only the command may do, since a Python caller's process is not ours."""
    # BLAS reads these as it loads. Commands run their own threads, which --threads counts.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    gc.set_threshold(200_000, 100)  # numba makes many objects, and little of it is garbage
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS states a limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("hapwec: %(message)s"))
    logging.getLogger("hapwec_cli").addHandler(handler)
    logging.getLogger("hapwec_cli").setLevel(logging.INFO)


def _drop_standard_output() -> None:
    """Python flushes again on exit, and would report the same failure a second time."""
    if sys.stdout:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int) -> NoReturn:
    _drop_standard_output()
    click.echo(f"hapwec: error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
