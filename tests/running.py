"""Running the real command."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-W", "error", "-m", "hapwec_cli"]


def run(*arguments, env=None, text=True, **options):
    command = [*COMMAND, *map(str, arguments)]
    env = os.environ | (env or {})
    return subprocess.run(command, capture_output=True, text=text, env=env, timeout=400, **options)


def succeed(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def refusal(*arguments, **options):
    """The one line with which the command turns bad input down."""
    done = run(*arguments, **options)
    assert done.returncode in (1, 2), done.stderr
    assert done.stdout == ""
    *notes, message = done.stderr.splitlines()
    assert message.startswith("hapwec: error: "), done.stderr
    assert all(note.startswith("hapwec: ") for note in notes), done.stderr
    return message
