"""Traits and covariates, from the columns of a table or of the genotype file."""

import logging
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.missing_codes import without_codes
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.spreadsheets import (
    Numbers,
    Sheet,
    parse_number,
    refuse_repeats,
    tidy,
)

log = logging.getLogger(__name__)
_NAMES_SAMPLES = re.compile(
    r"(i|sample|individual|animal|plant|line)?[ _.]?(id|name)|sample|taxa|line|accession|strain",
    re.IGNORECASE,
)
_REMARKS = re.compile(r"(remark|note|comment)s?", re.IGNORECASE)
_BEGINS_AS_NUMBER = re.compile(r"[^\w/:]*\d[^-/:]*$")  # as 12 cm or 1,200.5 do, but not a date
_PEDIGREE = {"FID", "IID", "SID", "PAT", "MAT"}  # PLINK's columns that measure nothing
_YES_AND_NO = {"case": "control", "affected": "unaffected", "yes": "no", "true": "false"}


@dataclass(frozen=True)
class Measurements:
    source: str
    samples: list[str]
    names: list[str]
    values: np.ndarray  # names by samples; NaN is missing

    def of(self, samples: list[str]) -> np.ndarray:
        column_of = {name: column for column, name in enumerate(self.samples)}
        return self.values[:, [column_of[name] for name in samples]]


@dataclass(frozen=True)
class SampleTable:
    """Text as it was written, with a row for each sample."""

    source: str
    samples: list[str]
    columns: dict[str, list[str]]
    delimiter: str = ","
    plink: bool = False  # whether PLINK's codes for missing values apply
    design: Sequence[str] = ()  # columns that are covariates unless they are asked for as traits

    @classmethod
    def read(cls, path: FilePath, genotyped: Collection[str], sample_column: str | None) -> Self:
        sheet = Sheet(path)
        header, rows = sheet.header, list(sheet)
        if headless := _is_sample(header, genotyped):
            header, rows = _invented_header(header, genotyped), [header, *rows]
        cells = [[tidy(cell) for cell in column] for column in zip(*rows, strict=True)]
        for name, column in zip(header[1:], cells[1:], strict=True):
            if not name and any(column):
                raise HapwecError(f"{sheet.name}: a column has no name; name every column")
        refuse_repeats(sheet.name, "column", filter(None, header))
        columns = {name: column for name, column in zip(header, cells, strict=True) if name}
        if not header[0]:
            columns = {"": cells[0]} | columns
        if sample_column is not None:
            (key,) = _chosen(sheet.name, [sample_column], columns)
            samples = columns[key]
        else:
            key, samples = _sample_names(columns, set(genotyped))
        if "" in samples:
            raise HapwecError(f"{sheet.name}: a cell of {key!r} is empty; it should name a sample")
        refuse_repeats(sheet.name, "row", samples)
        if headless:
            log.info(f"{sheet.name} has no header, so its columns are {some_names(header)}")
        plink = "IID" in columns
        others = {key, "", *_PEDIGREE} if plink else {key, ""}
        kept = {name: column for name, column in columns.items() if name not in others}
        return cls(sheet.name, samples, kept, sheet.delimiter, plink)

    def named(self, names: Sequence[str]) -> list[str]:
        return _chosen(self.source, names, self.columns)

    def traits(self, asked: Sequence[str], covariates: Collection[str] = ()) -> Measurements:
        """The columns `asked` for, or else all that hold numbers and are not `covariates`."""
        names = self.named(asked)
        if not asked:
            spare = {*covariates, *self.design, *["SEX"] * self.plink}
            names = self._keep([name for name in self.columns if name not in spare], self._is_trait)
        if not names:
            raise HapwecError(f"{self.source}: no column holds the numbers of a trait")
        numbers = Numbers(self.source, self.delimiter)
        values = np.array([self._trait(name, numbers) for name in names])
        numbers.check_marks()
        return Measurements(self.source, self.samples, names, values)

    def covariates(self, asked: Sequence[str]) -> Measurements:
        """A column of words becomes one 0/1 column per word."""
        chosen = self.named(asked) or self._keep(list(self.columns), self._is_covariate)
        if not chosen:
            raise HapwecError(f"{self.source}: no column holds numbers or shared categories")
        numbers, columns = Numbers(self.source, self.delimiter), {}
        for name in chosen:
            if self._is_numeric(name):
                columns[name] = self._numbers(name, numbers)
                continue
            words, levels = self._words(name)
            log.info(f"{name} has {len(levels)} categories: {some_names(levels)}")
            columns |= {f"{name}={level}": _indicator(words, level) for level in levels}
        numbers.check_marks()
        values = np.array([*columns.values()]).reshape(len(columns), len(self.samples))
        return Measurements(self.source, self.samples, list(columns), values)

    def _keep(self, names: list[str], is_usable: Callable[[str], bool]) -> list[str]:
        kept = [name for name in names if is_usable(name) and not _REMARKS.fullmatch(name)]
        if left := sorted(set(names) - set(kept)):
            log.warning(f"left out columns of {self.source} that hold text: {some_names(left)}")
        return kept

    def _is_numeric(self, name: str) -> bool:
        """A few words among numbers are a mistake, and a few numbers among words are remarks."""
        values = np.array([parse_number(cell) for cell in self.columns[name]])
        worded = [not _BEGINS_AS_NUMBER.match(cell) for cell in self.columns[name]]
        return bool(np.sum(np.isinf(values) & worded) <= np.sum(~np.isnan(values)) / 2)

    def _is_trait(self, name: str) -> bool:
        return self._is_numeric(name) or self._yes(name) is not None

    def _is_covariate(self, name: str) -> bool:
        words, levels = self._words(name)
        shared = len(levels) <= len(words) / 2 <= np.count_nonzero(words)
        return self._is_numeric(name) or bool(shared)

    def _words(self, name: str) -> tuple[np.ndarray, list[str]]:
        """Each cell, empty if it is missing, and the different ones."""
        words = [
            "" if np.isnan(parse_number(cell)) else unicodedata.normalize("NFKC", cell)
            for cell in self.columns[name]
        ]
        words = [word.strip(" .").casefold() for word in words]
        return np.array(words), sorted(set(words) - {""})

    def _yes(self, name: str) -> str | None:
        levels = set(self._words(name)[1])
        return next((yes for yes, no in _YES_AND_NO.items() if levels == {yes, no}), None)

    def _trait(self, name: str, numbers: Numbers) -> np.ndarray:
        if not self._is_numeric(name):
            words, levels = self._words(name)
            if len(levels) == 2:
                counted = self._yes(name) or levels[1]
                log.info(f"in {name}, {counted} counts as 1")
                return _indicator(words, counted)
        values = self._numbers(name, numbers)
        if set(values[~np.isnan(values)].tolist()) == {0, 1, 2}:
            if not self.plink:
                raise HapwecError(
                    f"{self.source}, column {name!r}: 0 beside 1 and 2 is PLINK's code for a"
                    " missing status; if so, write NA for it, and if it is a score, add 1 to all"
                )
            log.warning(f"{self.source}: in {name}, 0 beside 1 and 2 is read as missing")
            values[values == 0] = np.nan
        return values

    def _numbers(self, name: str, numbers: Numbers) -> np.ndarray:
        values = numbers.read(self.columns[name], self.samples, name)
        return without_codes(values, f"{self.source}: in {name}", self.plink)


def _indicator(words: np.ndarray, level: str) -> np.ndarray:
    return np.where(words == "", np.nan, words == level)


def _chosen(source: str, names: Sequence[str], columns: Collection[str]) -> list[str]:
    """A name that is no column's may be a list with commas."""
    parts = [tidy(part) for n in names for part in ([n] if tidy(n) in columns else n.split(","))]
    if absent := [part for part in parts if part not in columns]:
        raise HapwecError(f"{source}: has no column {absent[0]!r}, but {some_names(columns, 12)}")
    return list(dict.fromkeys(parts))


def _is_sample(row: list[str], genotyped: Collection[str]) -> bool:
    """Whether a first row is no header. A header's times can be spelled like numbered samples."""
    if not row[0] or _NAMES_SAMPLES.fullmatch(row[0]):
        return False
    has_values = not np.isinf([parse_number(cell) for cell in row[1:]]).all()
    return has_values and any(name in genotyped for name in row[:2])


def _invented_header(row: list[str], genotyped: Collection[str]) -> list[str]:
    """PLINK's tables may lack a header, and then begin with the family and the sample."""
    names = ["FID", "IID"] if len(row) > 2 and row[1] in genotyped else ["sample"]
    return names + [f"PHENO{number + 1}" for number in range(len(row) - len(names))]


def _sample_names(columns: dict[str, list[str]], genotyped: set[str]) -> tuple[str, list[str]]:
    """The column that names most of the genotyped samples.

    Row numbers can match by chance, so a column with a header such as `id` needs only half as many.
    """
    candidates = dict(columns)
    if {"FID", "IID"} <= columns.keys():  # PLINK joins them when it writes a VCF
        candidates["FID_IID"] = joined_names(columns["FID"], columns["IID"])

    def merit(name: str) -> tuple[int, bool]:
        labelled = bool(_NAMES_SAMPLES.fullmatch(name))
        return len(genotyped.intersection(candidates[name])) * (1 + labelled), labelled

    key = max(candidates, key=merit)
    return key, candidates[key]


def joined_names(families: Sequence[str], samples: Sequence[str]) -> list[str]:
    return [f"{family}_{sample}" for family, sample in zip(families, samples, strict=True)]
