"""Writing the result as VCF, compressed VCF, BCF or TSV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from hapwec_cli import __version__
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.bgzf import compress, write_blocks
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.phase_table import table_header, table_rows
from hapwec_cli.formats.vcf.finishing import convert_to_bcf, index_vcf
from hapwec_cli.formats.vcf.header import declared, to_bytes
from hapwec_cli.formats.vcf.lines import VcfBatch
from hapwec_cli.formats.vcf.per_copy import follow_genotypes, per_copy_keys
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.formats.vcf.rewrite import rewrite_records
from hapwec_cli.model.phase import DECLARATIONS, DECLARATIONS_BEYOND_READS
from hapwec_cli.runtime.workers import Workers

FORMATS = ("vcf", "vcf.gz", "bcf", "tsv", "tsv.gz")
_VERSION_KEY = "##hapwecVersion="
_LEVEL = 4
_OLDER_PHASE = ["PSL", "PSO", "PSQ", "PGT", "PID"]


@dataclass
class CallFile:
    """One VCF of a job, and what was found on reading it."""

    vcf: Vcf
    columns: Sequence[int]  # of each of the job's samples, or -1
    last_position: dict[str, int] = field(default_factory=dict)  # of every contig with records
    highest_ploidy: int = 2  # of the heterozygous calls
    batch_rows: list[tuple[int, int]] = field(default_factory=list)  # of each batch's sites


def choose_format(output: FilePath | None, requested: str | None) -> str:
    if requested and requested not in FORMATS:
        raise HapwecError(f"no format {requested}; choose from {', '.join(FORMATS)}")
    name = str(output or "").lower().replace(".bgz", ".gz")
    by_name = next((kind for kind in FORMATS if name.endswith(f".{kind}")), None)
    if requested in ("vcf", "tsv") and name.endswith(".gz"):
        return f"{requested}.gz"
    return requested or by_name or ("vcf.gz" if name.endswith(".gz") else "vcf")


def phased_header(calls: CallFile, beyond_reads: bool) -> bytes:
    """The input's header, declaring our fields and any contig that it left out."""
    vcf = calls.vcf
    old = vcf.header.declarations
    fields = DECLARATIONS | DECLARATIONS_BEYOND_READS if beyond_reads else DECLARATIONS
    ours = {("FORMAT", key): f"##FORMAT=<ID={key},Number=1,{text}>" for key, text in fields.items()}
    for key in sorted(fields.keys() - {"GT", "PS", "PQ"}):
        if ("FORMAT", key) in old and not _holds_phase(vcf, key):
            raise HapwecError(
                f"{vcf.name}: FORMAT/{key} means something else there, and would be overwritten;"
                " rename it with bcftools annotate --rename-annots"
            )
    # Samples that are only copied keep their values, which may need the old types.
    all_samples = set(calls.columns) >= set(range(len(vcf.samples)))
    kept = ("GT",) if all_samples else ("GT", "PS", "PQ", "JQ")
    ours = {key: line for key, line in ours.items() if not (key[1] in kept and key in old)}
    lines = [
        line
        for line in vcf.header.meta
        if declared(line) not in ours and not line.startswith(_VERSION_KEY)
    ]
    if not any(line.startswith("##fileformat=") for line in lines):
        lines.insert(0, "##fileformat=VCFv4.2")
    lines += [
        f"##contig=<ID={name}>"
        for name in calls.last_position
        if ("contig", name) not in old and name[0] != "<"
    ]
    lines += [*ours.values(), _VERSION_KEY + __version__, "\t".join(vcf.header.columns), ""]
    return to_bytes("\n".join(lines))


def _holds_phase(vcf: Vcf, key: str) -> bool:
    """Long Ranger's JQ is a junction quality like ours, and so is old phase."""
    return bool(re.search("phas|switch", vcf.header.declarations.get(("FORMAT", key), ""), re.I))


def write_phased(
    draft: Path,
    kind: str,
    header: bytes,
    calls: CallFile,
    results: Iterator[tuple[np.ndarray, np.ndarray]],
    beyond_reads: bool,
    workers: Workers,
) -> None:
    """`results` has the sites and phases of each batch."""
    vcf, columns, ploidy = calls.vcf, calls.columns, calls.highest_ploidy
    slot_of_column = vcf.slots(columns)
    samples = [vcf.samples[column] for column in columns]
    # HP is phase where WhatsHap or GATK wrote it, but other callers use the name otherwise.
    clear_hp = "phasing" in vcf.header.declarations.get(("FORMAT", "HP"), "").lower()
    stale, per_copy = _OLDER_PHASE + ["HP"] * clear_hp, per_copy_keys(vcf.header)
    if not beyond_reads:
        stale += [key for key in DECLARATIONS_BEYOND_READS if _holds_phase(vcf, key)]
    table, packed = kind.startswith("tsv"), kind.endswith(".gz")

    def encode(piece: tuple[VcfBatch, tuple[np.ndarray, np.ndarray]]) -> bytes:
        batch, (sites, phases) = piece
        if table:
            text = table_rows(batch, samples, ploidy, sites, phases, beyond_reads)
        else:
            text = rewrite_records(batch, slot_of_column, sites, phases, stale, beyond_reads)
            text = follow_genotypes(batch, text, per_copy)
        return compress(text, _LEVEL) if packed else text

    header = table_header(ploidy, beyond_reads) if table else header
    body = workers.map(encode, zip(vcf.batches(), results, strict=True))
    with draft.open("wb") as file:
        if packed:
            write_blocks(file, chain([compress(header)], body))
        else:
            file.writelines(chain([header], body))
    if kind == "bcf":
        convert_to_bcf(draft, header)
    elif kind == "vcf.gz":
        index_vcf(draft, chain(calls.last_position.values(), vcf.header.contig_lengths.values()))
