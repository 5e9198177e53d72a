"""Traits simulated over given genotypes, and the scoring of a list of loci against their causes."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from bed_reader import to_bed

from hapwec_cli.association import MAX_MISSING, MIN_MAF
from hapwec_cli.association.cohort import match
from hapwec_cli.association.markers import standardise
from hapwec_cli.formats.cohort.measurements import Measurements

LINKED = 0.2  # the r² with a cause on its chromosome from which a listed marker is true
CAUSES = 5
MODULE = 5  # related traits
GENE = 10  # markers


class Population:
    """Evenly spaced markers that pass the default filter, in all samples."""

    def __init__(self, genotypes, most_markers=10**9):
        anything = np.arange(len(genotypes.samples), dtype=float)[None]
        everyone = Measurements("", genotypes.samples, ["any"], anything)
        cohort = match(genotypes, everyone, None, MIN_MAF, MAX_MISSING)
        some = slice(None, None, -(-len(cohort.markers) // most_markers))
        self.cohort = replace(cohort, markers=cohort.markers[some], counts=cohort.counts[some])
        self.markers = self.cohort.counts.copy()
        standardise(self.markers)
        self.samples = len(self.cohort.samples)
        self.number = {marker: number for number, marker in enumerate(self.cohort.markers)}

    def with_traits(self, values):
        return replace(self.cohort, traits=[str(n) for n in range(len(values))], values=values)

    @cached_property
    def _ancestry(self):
        some = self.markers[:: len(self.markers) // 2000 + 1]
        return np.linalg.eigh(some.T @ some)[1][:, -3:].T

    def background(self, random):
        """Half polygenic, and half an environment that differs between two groups of ancestry."""
        polygenic = random.normal(size=len(self.markers)).astype(np.float32) @ self.markers
        group = random.normal(size=3) @ self._ancestry > 0
        return (scaled(polygenic) + scaled(group)) / np.sqrt(2)

    def effect_size(self, score):
        """Beside a noise of variance one, the effect that gives this score to a single test."""
        return score / np.sqrt(self.samples)

    def single(self, random, kind, count):
        """Independent traits, and their effects (traits by markers)."""
        values, effects = np.zeros((count, self.samples)), np.zeros((count, len(self.markers)))
        for row, own in zip(values, effects, strict=True):
            if "loci" in kind:
                causes = random.choice(len(own), CAUSES, replace=False)
                own[causes] = signs(random, CAUSES) * self.effect_size(random.uniform(3, 7, CAUSES))
                row += own[causes] @ self.markers[causes]
            row += random.normal(size=self.samples)
            if "background" in kind:
                row += 0.8 * self.background(random)
            if "skewed" in kind:
                row[:] = np.exp(row)
            if "binary" in kind:
                row[:] = row > np.quantile(row, 0.85)
        return values, effects

    def related(self, random, kind, traits=2 * MODULE):
        """Modules of traits whose noise is correlated 0.3, with effects of a structure."""
        effects = np.zeros((traits, len(self.markers)))

        def anywhere(count, width=1):
            return width * random.choice(len(self.markers) // width, count, replace=False)

        for module in np.split(effects, traits // MODULE):
            if kind == "shared":
                module[:, anywhere(CAUSES)] = signs(random, CAUSES) * 3.5
            if kind == "opposed":
                module[:, anywhere(CAUSES)] = signs(random, MODULE, CAUSES) * 3.5
            if kind == "curves":
                for marker in anywhere(CAUSES):
                    distance = np.abs(np.arange(MODULE) - random.uniform(0, MODULE - 1))
                    module[:, marker] = (
                        signs(random, 1) * 4 * np.maximum(1 - (distance / 3) ** 2, 0)
                    )
            for row in module:
                if kind == "unshared":
                    row[anywhere(CAUSES)] = signs(random, CAUSES) * random.uniform(3, 7, CAUSES)
                if kind == "genes":
                    for start in anywhere(2, GENE):
                        row[start + random.choice(GENE, 3, replace=False)] = signs(random, 3) * 3.5
        effects = self.effect_size(effects)
        common = np.repeat(random.normal(size=(traits // MODULE, self.samples)), MODULE, axis=0)
        noise = np.sqrt(0.3) * common + np.sqrt(0.7) * random.normal(size=common.shape)
        background = np.repeat(
            [self.background(random) for _ in range(traits // MODULE)], MODULE, 0
        )
        causal = effects.any(axis=0)
        return effects[:, causal] @ self.markers[causal] + noise + 0.4 * background, effects

    def linkage(self, marker, others):
        squares = (self.markers[others] @ self.markers[marker] / self.samples) ** 2
        return squares * (self.cohort.chromosomes[others] == self.cohort.chromosomes[marker])

    def verdicts(self, rows, effects):
        """For each (marker, trait), best first, whether it is the first to find some cause."""
        unfound = [list(np.flatnonzero(row)) for row in effects]
        found = []
        for marker, trait in rows:
            squares = self.linkage(marker, unfound[trait])
            found.append(bool(squares.max(initial=0) >= LINKED))
            if found[-1]:
                unfound[trait].pop(int(squares.argmax()))
        return np.array(found, bool)

    def rows(self, loci):
        return [(self.number[locus.marker], int(locus.trait)) for locus in loci]


def scaled(values):
    return (values - values.mean()) / (values.std() or 1)


def signs(random, *shape):
    return random.choice([-1.0, 1.0], shape)


def write_plink(prefix, counts, values):
    """Markers are named by their numbers, and the traits follow one another in the .fam."""
    markers = np.arange(len(counts))
    places = {"sid": markers, "chromosome": np.ones_like(markers), "bp_position": markers + 1}
    to_bed(prefix.with_suffix(".bed"), counts.T.round(), properties=places, num_threads=1)
    with open(prefix.with_suffix(".fam"), "w") as file:
        for sample, row in enumerate(np.transpose(values)):
            print(f"s{sample} s{sample} 0 0 0", *(f"{value:.6g}" for value in row), file=file)
