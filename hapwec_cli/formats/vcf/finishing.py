"""What htslib does to a finished VCF: indexing it, or turning it into BCF."""

import shutil
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.htslib import Tool
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.runtime.host import quiet_htslib

_TABIX_LIMIT = 2**29 - 2**20  # leaves room for the last record's own length
_UNDECLARED = 'Description="Undeclared in the input"'
_REST_OF_DECLARATION = {"contig": "", "FILTER": f",{_UNDECLARED}"}
_TEXT_FIELD = f",Number=.,Type=String,{_UNDECLARED}"


def index_vcf(draft: Path, extents: Iterable[int | None]) -> None:
    """`extents` are contig lengths or positions; past the reach of TBI, the index is CSI."""
    longest = max(filter(None, extents), default=0)
    _index(draft, "--tbi" if longest < _TABIX_LIMIT else "--csi")


def convert_to_bcf(draft: Path, header: bytes) -> None:
    """Replace a plain VCF that starts with `header` by BCF with its index."""
    # bcftools takes the format from the name, whatever it is told.
    binary = draft.with_name(f"{draft.name}.bcf")
    convert = ("view", "--no-version", "-Ob", "-o", f"./{binary.name}")
    cause = _bcftools(draft, *convert)
    if cause and (declarations := _missing_declarations(draft)):
        _extend_header(draft, header, declarations)
        cause = _bcftools(draft, *convert)
    if cause:
        raise _refusal(draft, f"cannot write ({cause}); check the free space")
    binary.replace(draft)
    _index(draft, "--csi")


def _index(draft: Path, kind: str) -> None:
    if cause := _bcftools(draft, "index", kind):
        advice = "sort the calls with bcftools sort, check the free space"
        raise _refusal(draft, f"cannot write its index ({cause}); {advice}")


def _missing_declarations(draft: Path) -> list[str]:
    """VCF may use names that its header lacks, but BCF cannot. htslib adds them as it reads."""
    import pysam

    lines: list[str] = []
    # A file that htslib cannot read to its end has another fault, which bcftools has named.
    with quiet_htslib, suppress(OSError, ValueError), pysam.VariantFile(str(draft)) as records:
        declared = len(records.header.records)
        for _ in records:
            pass
        for added in list(records.header.records)[declared:]:
            rest = _REST_OF_DECLARATION.get(str(added.key), _TEXT_FIELD)
            lines.append(f"##{added.key}=<ID={added['ID']}{rest}>\n")
    return lines


def _extend_header(draft: Path, header: bytes, lines: list[str]) -> None:
    extended, meta_end = draft.with_name(f"{draft.name}.vcf"), header.rindex(b"\n#CHROM") + 1
    with draft.open("rb") as source, extended.open("wb") as out:
        out.write(source.read(meta_end) + to_bytes("".join(lines)))
        shutil.copyfileobj(source, out)
    extended.replace(draft)


def _bcftools(draft: Path, *arguments: str) -> str | None:
    """Why it failed, if it did. Run in the folder of the draft, it names the file as users do."""
    with ExitStack() as cleanup:
        return Tool(cleanup, "bcftools", *arguments, f"./{draft.name}", cwd=draft.parent).failure()


def _refusal(draft: Path, problem: str) -> HapwecError:
    return HapwecError(
        f"{draft.name}: {problem}, or write plain VCF, which takes any record as it is"
    )
