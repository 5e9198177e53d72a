"""`assemble`: reads and calls in, phased calls out."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial

from hapwec_cli import __version__
from hapwec_cli.commands.solving import phase_stretch
from hapwec_cli.errors import HapwecError, require_range
from hapwec_cli.evaluation.summary import Summary, Tally, peak_memory_mb
from hapwec_cli.evidence.calls.site_store import Group
from hapwec_cli.evidence.collecting import Step
from hapwec_cli.evidence.job import Inputs, Selection, open_inputs
from hapwec_cli.evidence.reads.identity import IdentityCheck
from hapwec_cli.evidence.stretches import Stretch, cut_stretches
from hapwec_cli.formats.files.opening import several
from hapwec_cli.formats.files.output import FilePath, open_drafts
from hapwec_cli.formats.vcf.phased_output import choose_format, phased_header, write_phased
from hapwec_cli.phasing.solve import Settings
from hapwec_cli.runtime.progress import progress_bar
from hapwec_cli.runtime.workers import Workers

# Gives the number of sites of each part as it is done, and each group after its last part.
_Phaser = Callable[[Iterable[Step], Settings], Iterator[int | Group]]


def assemble(
    reads: FilePath | Sequence[FilePath],
    variants: FilePath,
    output: FilePath | None = None,
    *,
    reference: FilePath | None = None,
    also: Sequence[tuple[FilePath, FilePath]] = (),
    format: str | None = None,
    samples: str | Sequence[str] = (),
    regions: FilePath | Sequence[FilePath] = (),
    ped: FilePath | None = None,
    panel: FilePath | Sequence[FilePath] | None = None,
    map: FilePath | Sequence[FilePath] | None = None,
    scaffold: FilePath | None = None,
    threads: int | None = None,
    min_pq: int = Settings.min_site_quality,
    min_jq: int | None = None,
    min_mapq: int = Selection.min_mapq,
    refine: bool = True,
    hic: bool = False,
    include_filtered: bool = False,
    ignore_read_groups: bool = False,
    ignore_barcodes: bool = False,
    identity_check: bool = True,
    summary: FilePath | None = None,
    progress: bool = False,
) -> Summary:
    """Phase the heterozygous calls of `variants` with `reads`, and write them to `output`.

    `reads` is one or more BAM, CRAM, SAM or fragment files, and `variants` is a VCF or BCF.
    Without `output`, the result goes to standard output. `also` has pairs of a further VCF and its
    output. The other arguments are the options of `hapwec assemble`; `progress` shows a bar if
    standard error is a terminal.

    Returns the run's counts and timings. Bad input raises `HapwecError`, and leaves no output.
    """
    marks = [time.perf_counter()]
    if any(isinstance(pair, str | os.PathLike) or len(pair) != 2 for pair in also):
        raise HapwecError("also: give a list of pairs, each a VCF and the name of its output")
    reads, targets = (
        several(reads),
        ["-" if output is None else output, *(target for _, target in also)],
    )
    kinds = [choose_format(output, format), *(choose_format(target, None) for _, target in also)]
    selection = Selection(
        several(samples),
        several(regions),
        min_mapq,
        hic,
        include_filtered,
        ignore_read_groups,
        ignore_barcodes,
        ped=ped,
        panels=several(panel or ()),
        maps=several(map or ()),
        scaffold=scaffold,
        also=[path for path, _ in also],
    )
    require_range("min_pq", min_pq, 0, 60)
    settings = Settings(refine, min_pq, Settings.min_junction_quality if min_jq is None else min_jq)
    require_range("min_jq", settings.min_junction_quality, 0, 60)
    given = [*reads, variants, reference, *selection.files]
    with ExitStack() as outputs, ExitStack() as cleanup:
        summary_draft, *drafts = open_drafts([summary or None, *targets], given, outputs)
        workers = Workers(threads)
        inputs = open_inputs(reads, variants, reference, selection, workers, cleanup)
        phaser = _choose_phaser(inputs, selection, min_jq, identity_check, cleanup)
        cleanup.enter_context(workers)  # last in, so that threads end before their files close
        store, beyond_reads = inputs.store, selection.beyond_reads
        headers = [phased_header(calls, beyond_reads) for calls in store.files]
        marks.append(time.perf_counter())
        tally = _phase(inputs, phaser, settings, identity_check, progress)
        marks.append(time.perf_counter())
        for draft, kind, header, calls in zip(drafts, kinds, headers, store.files, strict=True):
            write_phased(draft, kind, header, calls, store.results(calls), beyond_reads, workers)
        marks.append(time.perf_counter())
        result = Summary(
            __version__,
            tally.summaries(),
            store.record_count,
            workers.threads,
            _stage_seconds(marks),
            peak_memory_mb(),
        )
        if summary_draft:
            summary_draft.write_text(json.dumps(asdict(result), indent=2) + "\n")
    result.explain_empty_samples()
    return result


def _choose_phaser(
    inputs: Inputs,
    selection: Selection,
    min_jq: int | None,
    identity_check: bool,
    cleanup: ExitStack,
) -> _Phaser:
    if not selection.beyond_reads:
        return partial(_phase_stretches, inputs)
    # Imported here, so that a run on reads alone does not wait for them.
    from hapwec_cli.commands.whole_contigs import PANEL_JQ, phase_contigs
    from hapwec_cli.evidence.sources import Sources

    sources = Sources(inputs, selection, identity_check, cleanup)
    return partial(phase_contigs, inputs, sources, PANEL_JQ if min_jq is None else min_jq)


def _phase(
    inputs: Inputs, phaser: _Phaser, settings: Settings, identity_check: bool, progress: bool
) -> Tally:
    collector, store = inputs.collector, inputs.store
    identity = IdentityCheck(inputs.samples, inputs.vcf.name, bool(inputs.vcf.regions))
    tally = Tally(inputs.samples)
    steps = collector.steps(store.groups(collector.plan.names))
    with progress_bar(store.heterozygous_count, " sites", progress) as advance:
        for done in phaser(map(identity.add, steps) if identity_check else steps, settings):
            if isinstance(done, Group):
                store.keep(done)
                tally.add(done)
            else:
                advance(done)
    identity.finish()
    return tally


def _phase_stretches(
    inputs: Inputs, steps: Iterable[Step], settings: Settings
) -> Iterator[int | Group]:
    stretches = cut_stretches(steps, inputs.collector.hi_c)
    return inputs.collector.workers.map(partial(_phase_part, settings), stretches)


def _phase_part(settings: Settings, part: Stretch | Group) -> int | Group:
    if isinstance(part, Group):
        return part
    phase_stretch(part, settings)
    return len(part.sites)


def _stage_seconds(marks: list[float]) -> dict[str, float]:
    stages = zip(("variants", "phasing", "writing"), marks, marks[1:], strict=False)
    return {
        name: round(end - start, 3)
        for name, start, end in [*stages, ("total", marks[0], marks[-1])]
    }
