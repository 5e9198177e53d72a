import doctest
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from running import succeed

ROOT = Path(__file__).parents[2]


def test_the_tutorial_prints_what_it_shows(folder):
    shutil.copytree(ROOT / "data/demo", folder, dirs_exist_ok=True)
    page = (ROOT / "docs/tutorial.md").read_text()
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", page, re.MULTILINE)
    used = set()
    for line, shown in steps:
        program, *arguments = words = shlex.split(line)
        if program == "hapwec":
            printed = succeed(*arguments).stdout
            used.add(arguments[0])
        else:
            printed = subprocess.check_output(words, text=True)
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
    assert used == {"assemble", "stats", "compare", "haplotag", "sequences", "inspect"}
    for name in set(re.findall(r"[ `]([\w.]+\.(?:bam|html|bed|tsv|png|fa))\b", page)):
        assert (folder / name).exists()
