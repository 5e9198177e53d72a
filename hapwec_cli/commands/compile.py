"""`compile`: fill the kernel cache for all commands, with code that other processors can run."""

import logging
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from hapwec_cli.commands.rehearsal.scenes import SCENES
from hapwec_cli.errors import HapwecError
from hapwec_cli.runtime.host import naming_limits
from hapwec_cli.runtime.kernel_cache import writable_folder
from hapwec_cli.runtime.kernels import portable_settings
from hapwec_cli.runtime.workers import Workers

log = logging.getLogger(__name__)


def compile(*, threads: int | None = None) -> Path:
    """Compile every kernel that is not in the cache yet, and return the cache's folder.

    That is under HAPWEC_CACHE_DIR if it is set, and otherwise in the user's own cache folder.
    """
    with naming_limits(), Workers(threads) as workers:
        settings, folder = portable_settings(), writable_folder()
        log.info(f"compiling into {folder}; this takes a minute or two")
        # numba takes its processor from the environment as it loads, so the work needs children.
        settings |= {
            "HAPWEC_CACHE_DIR": str(folder.parent),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        for _ in workers.map(partial(_play, settings), SCENES):
            pass
    return folder


def _play(settings: dict[str, str], scene: str) -> None:
    command = [sys.executable, "-P", "-m", "hapwec_cli.commands.rehearsal", scene]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise HapwecError(f"cannot compile the kernels for '{scene}': {cause}")
