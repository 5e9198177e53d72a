"""What htslib does to a finished VCF: indexing it, or turning it into BCF."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.htslib import Tool
from hapwec_cli.formats.vcf.header import to_bytes

_TABIX_LIMIT = 2**29 - 2**20  # leaves room for the last record's own length
_UNDECLARED = re.compile(r"(FILTER|INFO|FORMAT|Contig) '(.+)' .*is not defined in the header")
_DECLARATION_END = {"Contig": ">", "FILTER": ',Description="Undeclared in the input">'}
_TEXT_FIELD = ',Number=.,Type=String,Description="Undeclared in the input">'


def index_vcf(draft: Path, extents: Iterable[int | None]) -> None:
    """`extents` are contig lengths or positions; past the reach of TBI, the index is CSI."""
    longest = max(filter(None, extents), default=0)
    _bcftools(draft, "index", "-t" if longest < _TABIX_LIMIT else "-c", draft)


def convert_to_bcf(draft: Path, header: bytes) -> None:
    """Replace a plain VCF that starts with `header` by BCF with its index."""
    # bcftools takes the format from the name, whatever it is told.
    binary = draft.with_name(f"{draft.name}.bcf")
    convert = ("view", "--no-version", "-Ob", "-o", binary, draft)
    try:
        _bcftools(draft, *convert)
    except HapwecError:
        _declare_all(draft, header)
        _bcftools(draft, *convert)
    binary.replace(draft)
    _bcftools(draft, "index", draft)


def _declare_all(draft: Path, header: bytes) -> None:
    """VCF may use keys that its header lacks, but BCF cannot. htslib names each one once."""
    messages = _bcftools(draft, "view", "-H", "-o", os.devnull, draft)
    added = "".join(
        f"##{'contig' if kind == 'Contig' else kind}=<ID={key}"
        f"{_DECLARATION_END.get(kind, _TEXT_FIELD)}\n"
        for kind, key in _UNDECLARED.findall(messages)
    )
    declared, meta_end = draft.with_name(f"{draft.name}.vcf"), header.rindex(b"\n#CHROM") + 1
    with draft.open("rb") as source, declared.open("wb") as out:
        out.write(source.read(meta_end) + to_bytes(added))
        shutil.copyfileobj(source, out)
    declared.replace(draft)


def _bcftools(draft: Path, *arguments: object) -> str:
    with ExitStack() as cleanup:
        tool = Tool(cleanup, "bcftools", *arguments)
        if cause := tool.failure():
            unsorted = re.search("unsorted|not continuous", cause, re.IGNORECASE)
            advice = "sort the calls with bcftools sort" if unsorted else "check the free space"
            raise HapwecError(
                f"{draft.name}: cannot write ({cause.replace(str(draft.parent), '.')});"
                f" {advice}, or write plain VCF, which takes any record as it is"
            )
        return tool.messages()
