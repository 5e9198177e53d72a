"""The samtools and bcftools inside pysam, run in a child process.

A child streams its output, can be stopped at once, cannot crash us on a damaged file, and
leaves on its standard error the real cause that pysam's exceptions lack.
"""

import json
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

from hapwec_cli.formats.files.opening import scratch_folder

STANDARD_OUTPUT = "/dev/fd/{output}"
_URL = re.compile(r"URL=|[a-z0-9]+:+//|ftp:|https?:", re.IGNORECASE)
_PROGRAM = """
import importlib, json, os, sys, pysam
output = os.dup(1)
def run(tool, command, *arguments):
    arguments = [f"/dev/fd/{output}" if word == "/dev/fd/{output}" else word for word in arguments]
    try:
        getattr(importlib.import_module("pysam." + tool), command)(*arguments, catch_stdout=False)
    except pysam.SamtoolsError as error:
        sys.exit(error.value.partition("stderr=")[2])
if sys.argv[1:]:
    run(*sys.argv[1:])
else:
    for line in sys.stdin:
        os.ftruncate(2, 0)
        os.dup2(output, 1)
        run(*json.loads(line))
        os.write(0, b"\\n")
"""
# glibc then keeps htslib's large buffers, which it would give back and fault in for each slice.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


class Tool:
    """One running command, such as `Tool(cleanup, "samtools", "view", ...)`."""

    def __init__(self, cleanup: ExitStack, *arguments: object, **streams: Any) -> None:
        folder = scratch_folder(cleanup)
        self._log = folder / "log"
        # htslib follows URLs in REF_PATH, so only a list without any is passed on.
        search = os.environ.get("REF_PATH", "")
        local = search if search and not _URL.search(search) else folder
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | streams
        command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, arguments)]
        environment = os.environ | _KEEP_MEMORY | {"REF_PATH": str(local), "TMPDIR": str(folder)}
        # Signals strike the main thread only, so none can come between a start and its cleanup.
        with self._log.open("ab") as log, ThreadPoolExecutor(1) as thread:
            thread.submit(
                self._start, cleanup, command, stderr=log, env=environment, **streams
            ).result()

    def _start(self, cleanup: ExitStack, command: list[str], **options: Any) -> None:
        self.process = subprocess.Popen(command, **options)
        cleanup.callback(self.stop)

    def failure(self) -> str | None:
        """Wait for the end, and give the first complaint if it failed."""
        if self.process.wait() == 0:
            return None
        lines = self.messages().splitlines()
        errors = [line for line in lines if line.strip() and not line.startswith("[W::")]
        warnings = [line for line in lines if line.startswith("[W::")]
        telling = [line for line in errors if line.startswith("[E::")] or warnings[-1:] or errors
        cause = re.sub(r"^\[\S+\] ", "", telling[0]) if telling else "the decoder crashed"
        return "".join(filter(str.isprintable, cause[:200])).rstrip(".")

    def messages(self) -> str:
        return self._log.read_text(errors="replace")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            with suppress(BrokenPipeError):
                pipe.close()


class RepeatingTool(Tool):
    """A child that runs one command after another, until one fails."""

    def __init__(self, cleanup: ExitStack, **options: Any) -> None:
        # Requests and replies share the child's standard input, which leaves its output free.
        self._channel, theirs = socket.socketpair()
        cleanup.enter_context(self._channel)
        with theirs:
            super().__init__(cleanup, stdin=theirs, **options)

    def run(self, *arguments: str) -> str | None:
        """Why it failed, if it did."""
        with suppress(ConnectionError):
            self._channel.sendall(f"{json.dumps(arguments)}\n".encode())
            if self._channel.recv(1):
                return None
        return self.failure() or "the decoder stopped"
