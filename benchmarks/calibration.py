"""Are PQ and JQ honest? Print stated and observed error rates, for each band of 10 phred."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from benchmarks.cases import Case, add_folders
from benchmarks.paper.markdown import table
from benchmarks.tools import assemble_case
from hapwec_cli.evaluation.matching import read_pair, shared_sites
from hapwec_cli.evaluation.switches import find_errors
from hapwec_cli.formats.vcf.phase_sets import find_blocks
from hapwec_cli.formats.vcf.reader import open_vcf
from hapwec_cli.model.phase import Evidence
from hapwec_cli.runtime.plotting import new_figure

TOP_BAND = 50  # holds all higher qualities too
TOLERANCE = 3  # the most that the observed rate should be, in stated rates
TITLES = {"PQ": "PQ: flipped sites", "JQ": "JQ: switches at junctions"}
STYLES = {
    "simulated": {"color": "#0072B2", "marker": "o"},
    "real": {"color": "#D55E00", "marker": "s"},
}


class Band(NamedTuple):
    field: str
    origin: str
    quality: int
    count: int
    errors: int
    stated: float

    @property
    def observed(self) -> float:
        return self.errors / self.count

    def interval(self) -> tuple[float, float]:
        return binomtest(self.errors, self.count).proportion_ci()

    def row(self) -> list[str]:
        name = f"{self.quality}" + ("+" if self.quality == TOP_BAND else f"-{self.quality + 9}")
        counts = [f"{self.count:,}", f"{self.stated * self.count:.2f}", f"{self.errors:,}"]
        rates = [f"{rate:.1e}" if rate else "0" for rate in (self.stated, self.observed)]
        return [
            self.field,
            self.origin,
            name,
            *counts,
            *rates,
            f"{self.observed / self.stated:.2f}",
        ]


class Outcome(NamedTuple):
    field: str
    chance: float  # of an error, as stated
    wrong: bool
    evidence: str = ""  # of a junction, if the file gives it


def outcomes(case: Case) -> list[Outcome]:
    with TemporaryDirectory() as folder:
        assemble_case(case, phased := Path(folder, "phased.vcf"))
        return list(outcomes_of(case.truth, phased))


def outcomes_of(true_path: Path, phased: Path, sample: str | None = None) -> Iterator[Outcome]:
    """Of each site and link that `hapwec compare` scores. A truth is paternal|maternal."""
    with open_vcf(true_path) as true_vcf, open_vcf(phased) as vcf:
        truth, calls = read_pair([true_vcf], None, [vcf], sample)
    shared = shared_sites(truth, calls)
    errors = find_errors(shared)
    sites = 10 ** (calls.table["site_quality"][shared.rows] / -10)
    junctions = 10 ** (calls.table["junction_quality"] / -10)  # next to 0 where none is given
    members, _ = find_blocks(calls.table).members()
    switches = np.zeros(len(junctions))
    switches[members] = np.cumsum(junctions[members])
    # A link that passes over sites which the truth lacks has all their junctions in it.
    links = np.diff(switches[shared.rows], prepend=0)
    for index in np.flatnonzero(~shared.opens):
        code = calls.table["junction_evidence"][shared.rows[index]]
        evidence = Evidence(code).name.lower() if code else ""
        yield Outcome("JQ", links[index], errors.switches[index], evidence)
    # Only a site with a neighbour on each side can be seen to be flipped.
    for index in np.flatnonzero(~shared.opens & ~np.roll(shared.opens, -1)):
        yield Outcome("PQ", sites[index], errors.flips[index])
    origins = calls.table["origin_quality"][shared.rows]
    for index in np.flatnonzero(origins):
        yield Outcome("OQ", 10 ** (origins[index] / -10), not shared.fits[index, 0] & 1)


def find_bands(origin: str, cases: list[Case]) -> list[Band]:
    seen = defaultdict(list)
    for case in cases:
        if case.truth and case.technology != "fragments":  # which repeat the folder's reads
            for field, chance, wrong, _ in outcomes(case):
                chance = np.clip(chance, 1e-9, 1)
                quality = min(10 * int(1e-6 - np.log10(chance)), TOP_BAND)
                seen[field, quality].append((chance, wrong))
    bands = []
    for (field, quality), pairs in sorted(seen.items()):
        chances, wrong = np.transpose(pairs)
        bands.append(Band(field, origin, quality, len(pairs), int(wrong.sum()), chances.mean()))
    return bands


def plot(path: Path, bands: list[Band]) -> None:
    figure = new_figure(figsize=(10, 4.6))
    limits = np.array([min(band.stated for band in bands) / 3, 0.5])
    panels = figure.subplots(1, len(TITLES), sharey=True)
    for panel, (field, title) in zip(panels, TITLES.items(), strict=True):
        panel.plot(limits, limits, color="#777777", linewidth=1, label="as stated")
        panel.plot(limits, TOLERANCE * limits, ":", color="#777777", label=f"{TOLERANCE} × stated")
        for origin, style in STYLES.items():
            panel.plot([], [], linestyle="", label=f"{origin}, 95% interval", **style)
        panel.plot([], [], "kv", fillstyle="none", label="no errors: upper bound")
        for band in (band for band in bands if band.field == field):
            style, (low, high) = STYLES[band.origin], band.interval()
            if band.errors:
                panel.plot([band.stated] * 2, [low, high], color=style["color"], linewidth=1)
                panel.plot(band.stated, band.observed, **style)
            else:
                panel.plot(band.stated, high, "v", color=style["color"], fillstyle="none")
        panel.set(xscale="log", yscale="log", xlim=limits)
        panel.set(title=title, xlabel="stated error rate")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("observed error rate")
    handles, names = panels[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=len(names), frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    for origin in STYLES:
        add_folders(parser, f"--{origin}")
    parser.add_argument("--plot", type=Path, help="draw the bands in this PNG file")
    given = parser.parse_args()
    bands = [band for origin in STYLES for band in find_bands(origin, getattr(given, origin))]
    if not bands:
        parser.error("give --simulated or --real folders that have a truth")
    bands.sort(key=lambda band: list(TITLES).index(band.field))
    counts = ["count", "errors stated", "errors observed"]
    header = ["field", "sets", "band", *counts, "stated rate", "observed rate", "ratio"]
    print(table(header, [band.row() for band in bands]))
    if given.plot:
        plot(given.plot, bands)


if __name__ == "__main__":
    main()
