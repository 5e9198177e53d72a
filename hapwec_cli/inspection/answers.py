"""The answer about two variants, as a result, as text and as a row of a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hapwec_cli.formats.tables.plain import aligned, printable
from hapwec_cli.inspection.relation import UNRESOLVED

_COLUMNS = (
    *("name", "first", "second", "relation", "quality", "evidence", "reason"),
    *("first_origin", "first_origin_quality", "second_origin", "second_origin_quality"),
    *("both", "first_only", "second_only", "neither", "weakest_link"),
)
_WHY_UNRESOLVED = {
    "no_link": "no read covers both, and no block holds both",
    "weak_link": "what joins them is too weak",
    "mixed_reads": "the reads fit neither relation, as with a false call or two subclones",
    "reads_against_vcf": "the reads that cover both contradict the VCF",
}


@dataclass(frozen=True)
class Inspection:
    """A quality is the phred chance of an error. Mates count as one read."""

    sample: str
    first: str
    second: str
    relation: str = UNRESOLVED  # or "cis" or "trans"
    quality: int | None = None
    both: int = 0  # of the reads that cover the two sites, those with both variants
    first_only: int = 0
    second_only: int = 0
    neither: int = 0
    read_relation: str = UNRESOLVED  # by those reads alone
    read_quality: int | None = None
    block_relation: str = UNRESOLVED  # by the VCF alone
    block_quality: int | None = None  # None if the VCF lacks PQ or JQ
    weakest_link: int | None = None  # the fewest reads across a gap of the block between them
    reads_for_cis: int = 0  # reads without the rarer variant count only where they tell
    reads_for_trans: int = 0
    evidence: tuple[str, ...] = ()  # such as "reads", "relatives" or "panel"
    reason: str | None = None  # why it is unresolved
    first_origin: str | None = None  # "paternal" or "maternal"
    first_origin_quality: int | None = None
    second_origin: str | None = None
    second_origin_quality: int | None = None
    name: str | None = None  # of the pair or its gene

    def lines(self) -> list[str]:
        pair = printable(f"{self.first} and {self.second}")
        headline = f"{pair}: {_worded(self.relation, self.quality)}"
        return [headline, *self._grounds(), "", *self._read_lines(), *self._vcf_lines()]

    def _grounds(self) -> Iterator[str]:
        if self.reason:
            marked = f"the VCF marks one of them as {self.reason}"
            yield f"  because {_WHY_UNRESOLVED.get(self.reason, marked)}"
        elif self.evidence == ("unstated",):
            yield "  rests on the VCF, which does not say how it was phased"
        else:
            yield f"  rests on: {', '.join(self.evidence)}"
        for which, origin, quality in [
            ("first", self.first_origin, self.first_origin_quality),
            ("second", self.second_origin, self.second_origin_quality),
        ]:
            if origin:
                yield f"  the {which} is {origin}, quality {quality}"

    def _read_lines(self) -> list[str]:
        covering = self.both + self.first_only + self.second_only + self.neither
        if not covering:
            return ["Reads that cover both: none"]
        counts = f"{self.reads_for_cis:,} for cis, {self.reads_for_trans:,} for trans"
        if silent := covering - self.reads_for_cis - self.reads_for_trans:
            counts += f", {silent:,} without the rarer variant"
        table: list[list[object]] = [
            ["", "with second", "without"],
            ["with first", self.both, self.first_only],
            ["without", self.second_only, self.neither],
        ]
        verdict = _worded(self.read_relation, self.read_quality)
        return [
            f"Reads that cover both: {counts}; {verdict}",
            *(f"  {row}" for row in aligned(table)),
        ]

    def _vcf_lines(self) -> list[str]:
        verdict = _worded(self.block_relation, self.block_quality)
        if self.block_relation == UNRESOLVED:
            return ["The VCF: does not phase them in one block"]
        if self.weakest_link is None:
            return [f"The VCF: by their parents of origin, {verdict}"]
        return [
            f"The VCF: one block; {verdict}",
            f"  reads across the weakest link between them: {self.weakest_link:,}",
        ]


def table_rows(answers: Iterable[Inspection]) -> Iterator[list[str]]:
    yield ["#" + _COLUMNS[0], *_COLUMNS[1:]]
    for answer in answers:
        values = (getattr(answer, column) for column in _COLUMNS)
        cells = (",".join(value) if isinstance(value, tuple) else value for value in values)
        yield ["." if cell in (None, "") else printable(str(cell)) for cell in cells]


def _worded(relation: str, quality: int | None) -> str:
    if relation == UNRESOLVED:
        return relation
    if quality is None:
        return f"in {relation}, with no stated quality"
    odds = float(f"{10 ** (quality / 10):.1g}")
    return f"in {relation}, quality {quality} (wrong about 1 time in {odds:,.0f})"
