"""`hapwec compile`."""

import click

from hapwec_cli.cli import options


@click.command("compile")
@options.threads
@options.quiet
def command(threads: int | None, quiet: bool) -> None:
    """Compile all commands now, for an image or a shared install.

    Otherwise each command compiles on its first run. The code goes to the folder that
    HAPWEC_CACHE_DIR names, or to your own cache folder. It also serves other processor models,
    and the folder may then be read-only.

    \b
    Example:
      export HAPWEC_CACHE_DIR=/opt/hapwec-cache
      hapwec compile
    """
    from hapwec_cli.commands.compile import compile

    compile(threads=threads)
