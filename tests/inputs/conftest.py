import shutil

import pytest
from files import noisy_genome

from hapwec_cli import assemble


@pytest.fixture(autouse=True)
def in_an_empty_folder(folder):
    pass


@pytest.fixture
def written(toy, folder):
    """The clean toy, with its files in the working directory."""
    toy.write(folder)
    return toy


@pytest.fixture(scope="session")
def genome_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genome")
    noisy_genome(1).write(folder)
    assemble(folder / "reads.bam", folder / "calls.vcf", folder / "whole.vcf", threads=1)
    return folder


@pytest.fixture
def whole(genome_files, folder):
    """The output for a noisy genome of three contigs, whose files are in the working directory."""
    shutil.copytree(genome_files, folder, dirs_exist_ok=True)
    text = (folder / "whole.vcf").read_text()
    assert text.count("|") > 700
    return text
