import logging
import sys

from hapwec_cli.commands.rehearsal.scenes import play

logging.disable()  # the inputs are made up, and notes on them concern no one
for name in sys.argv[1:]:
    play(name)
