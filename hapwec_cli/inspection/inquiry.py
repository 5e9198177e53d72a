"""Answering questions about one sample's variants, from one pass over its reads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from hapwec_cli.evidence.job import Inputs
from hapwec_cli.formats.contig_names import bare_name
from hapwec_cli.formats.regions import MAX_POSITION, Region
from hapwec_cli.formats.vcf.call_sets import choose_sample, read_samples
from hapwec_cli.inspection.answers import Inspection
from hapwec_cli.inspection.judging import judge
from hapwec_cli.inspection.neighbourhood import Neighbourhood, read_neighbourhoods
from hapwec_cli.inspection.questions import Wanted, WantedPair
from hapwec_cli.inspection.variants import Catalogue, Question, pairs_in_genes

_FLANK = 10_000  # the reads of sites this near show what the library is, and sort the picture


def region_around(pair: WantedPair) -> Region:
    """On the first variant's contig."""
    positions = [
        one.position for one in pair[:2] if bare_name(one.contig) == bare_name(pair.first.contig)
    ]
    return _widened(pair.first.contig, min(positions) - 1, max(positions))


def regions_of_pairs(pairs: Iterable[WantedPair]) -> list[Region]:
    return [region_around(one) for p in pairs for one in (p, WantedPair(p.second, p.first))]


def group_genes(regions: Iterable[Region]) -> dict[tuple[str, str], list[Region]]:
    """By contig and name, since lines may be exons. One without a name stands alone."""
    genes = defaultdict(list)
    for region in regions:
        unnamed = region.name in ("", ".")
        name = f"{region.contig}:{region.start + 1}-{region.end}" if unnamed else region.name
        genes[bare_name(region.contig), name].append(region)
    return genes


def region_of_gene(exons: Sequence[Region]) -> Region:
    return _widened(exons[0].contig, min(e.start for e in exons), max(e.end for e in exons))


def _widened(contig: str, start: int, end: int) -> Region:
    return Region(contig, max(start - _FLANK, 0), min(end + _FLANK, MAX_POSITION))


class Inquiry:
    def __init__(self, inputs: Inputs) -> None:
        """`inputs` were opened for the regions that will be asked about."""
        self._inputs = inputs
        column = choose_sample(inputs.vcf, inputs.samples[0] if len(inputs.samples) == 1 else None)
        files = [file.vcf for file in inputs.store.files]
        (calls,) = read_samples(files, [column])
        self._catalogue = Catalogue(calls, files)
        self._sample = calls.sample

    def ask(self, pair: WantedPair) -> tuple[Inspection, Question, Neighbourhood]:
        """About one pair, whose variants must both be there."""
        first, second = self._catalogue.require_pair(pair)
        question = Question(first, second, pair.name, self._catalogue.rows_in(region_around(pair)))
        ((_, around),) = read_neighbourhoods(self._inputs, self._catalogue.calls, [question.rows])
        return judge(around, question, self._sample), question, around

    def ask_pairs(self, pairs: Iterable[WantedPair]) -> list[Inspection]:
        """A pair that has no phase in this sample is unresolved, and no error."""
        return self._answer([self._question(pair) for pair in pairs])

    def ask_genes(
        self, genes: dict[tuple[str, str], list[Region]], candidates: Iterable[Wanted] | None
    ) -> list[Inspection]:
        questions = []
        for (contig, name), pairs in pairs_in_genes(self._catalogue, genes, candidates).items():
            rows = self._catalogue.rows_in(region_of_gene(genes[contig, name]))
            questions.append([Question(first, second, name, rows) for first, second in pairs])
        return self._answer(list(chain.from_iterable(questions)))

    def _question(self, pair: WantedPair) -> Question | Inspection:
        first, second = self._catalogue.find(pair.first), self._catalogue.find(pair.second)
        rows = self._catalogue.rows_in(region_around(pair))
        if first and second and second.row in rows and first != second:
            return Question(first, second, pair.name, rows)
        reason = "not_heterozygous"
        if first and second:
            reason = "same_variant" if first == second else "other_contig"
        labels = first.label if first else pair.first, second.label if second else pair.second
        return Inspection(
            self._sample, str(labels[0]), str(labels[1]), reason=reason, name=pair.name
        )

    def _answer(self, questions: Sequence[Question | Inspection]) -> list[Inspection]:
        answers, waiting = {}, defaultdict(list)
        for number, question in enumerate(questions):
            if isinstance(question, Question):
                waiting[question.rows].append((number, question))
            else:
                answers[number] = question
        for rows, around in read_neighbourhoods(self._inputs, self._catalogue.calls, waiting):
            for number, question in waiting[rows]:
                answers[number] = judge(around, question, self._sample)
        return [answers[number] for number in range(len(questions))]
