"""The names under which tools look for a file's index."""

from pathlib import Path

# Added to the file's whole name: by htslib, and the last three by GATK, PacBio's tools and Spark.
INDEX_SUFFIXES = (".tbi", ".csi", ".bai", ".crai", ".fai", ".gzi", ".idx", ".pbi", ".sbi")
# These may also take the place of one of the file's endings, as in sample.bai and ref.dict.
_ENDINGS_REPLACED = {
    ".bai": (".bam",),
    ".crai": (".cram",),
    ".csi": (".bam", ".bcf", ".gz", ".bgz"),
    ".tbi": (".gz", ".bgz"),
    ".dict": (".fa", ".fna", ".fasta", ".fa.gz", ".fna.gz", ".fasta.gz"),
}


def indexes_of(path: Path) -> list[Path]:
    """Every name of an index of `path`, except those that may be a neighbouring file's."""
    names = [f"{path}{suffix}" for suffix in INDEX_SUFFIXES]
    for suffix, endings in _ENDINGS_REPLACED.items():
        for ending in endings:
            if path.name.lower().endswith(ending):
                stem = str(path)[: -len(ending)]
                if not any(Path(stem + other).exists() for other in endings if other != ending):
                    names.append(stem + suffix)
    return list(map(Path, names))
