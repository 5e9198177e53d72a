"""`compile`: fill the kernel cache for all commands, with code that other processors can run."""

import logging
import os
import subprocess
import sys
from collections import deque
from contextlib import ExitStack
from pathlib import Path

from hapwec_cli.commands.rehearsal.scenes import SCENES
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.opening import scratch_folder
from hapwec_cli.runtime.host import naming_limits
from hapwec_cli.runtime.kernel_cache import writable_folder
from hapwec_cli.runtime.kernels import portable_settings
from hapwec_cli.runtime.workers import Workers

log = logging.getLogger(__name__)


def compile(*, threads: int | None = None) -> Path:
    """Compile every kernel that is not in the cache yet, and return the cache's folder.

    That is under HAPWEC_CACHE_DIR if it is set, and otherwise in the user's own cache folder.
    """
    at_once = Workers(threads).threads
    with naming_limits(), ExitStack() as cleanup:
        # numba takes its processor from the environment as it loads, so the work needs children.
        environment, folder = os.environ | portable_settings(), writable_folder()
        environment["HAPWEC_CACHE_DIR"] = str(folder.parent)
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        environment["TMPDIR"] = str(scratch_folder(cleanup))
        log.info(f"compiling into {folder}; this takes a minute or two")
        running: deque[subprocess.Popen[str]] = deque()
        for scene in SCENES:
            if len(running) == at_once:
                _finish(running.popleft())
            command = [sys.executable, "-P", "-m", "hapwec_cli.commands.rehearsal", scene]
            child = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
            cleanup.enter_context(child)
            cleanup.callback(child.kill)
            running.append(child)
        for child in running:
            _finish(child)
    return folder


def _finish(child: subprocess.Popen[str]) -> None:
    _, said = child.communicate()
    if child.returncode:
        cause = said.strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise HapwecError(f"cannot compile: {cause}")
