"""Simulated cohorts, and each penalty written out for cvxpy. The tests use both as well."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.special import ndtri

from hapwec_cli.association import FOLDS
from hapwec_cli.association.cohort import match
from hapwec_cli.association.fit.full import fit_all
from hapwec_cli.association.fit.loss import Design
from hapwec_cli.association.fit.selection import CrossValidation, assign_folds, choose_and_fit
from hapwec_cli.association.structures import Structure
from hapwec_cli.formats.cohort.genotypes import Genotypes, Marker
from hapwec_cli.formats.cohort.measurements import Measurements
from hapwec_cli.runtime.workers import Workers

GENE = 10  # markers in a gene
MODULE = 5  # traits in a module
CHROMOSOMES = 2


@dataclass
class Cohort:
    genotypes: np.ndarray  # markers by samples
    traits: np.ndarray  # traits by samples
    effects: np.ndarray  # traits by markers
    alleles: np.ndarray  # markers by haplotypes

    @property
    def chromosomes(self):
        return np.arange(len(self.genotypes)) * CHROMOSOMES // len(self.genotypes)

    def genes(self, overlap=0):
        markers = len(self.genotypes)
        return [np.arange(at, min(at + GENE + overlap, markers)) for at in range(0, markers, GENE)]

    def design(self):
        return Design(self.genotypes.copy(), self.traits)

    def structure(self, penalties, overlap=0):
        series = [range(len(self.traits))]
        return Structure(list(penalties), 0.3, self.chromosomes, self.genes(overlap), series)


def cross_validated(design, structure):
    """Effects, strengths and paths, with the command's defaults."""
    folds = assign_folds(design.traits.shape[1], 5, seed=0)
    with Workers(1) as workers:
        return choose_and_fit(CrossValidation(design, structure, {}, folds, workers))


def matched(counts, values, chromosomes=None, covariates=None):
    """The package's cohort of these arrays, with traits and markers named by their numbers."""
    samples = [f"s{number:05}" for number in range(counts.shape[1])]
    chromosomes = [""] * len(counts) if chromosomes is None else chromosomes
    markers = [Marker(str(at), str(own), at) for at, own in enumerate(chromosomes)]

    def measured(rows):
        rows = np.atleast_2d(rows).astype(float)
        return Measurements("", samples, [str(number) for number in range(len(rows))], rows)

    genotypes = Genotypes("", samples, markers, counts.astype(np.float32))
    return match(genotypes, measured(values), covariates and measured(covariates), 0, 1)


def full_fit(cohort, penalties):
    """With the command's defaults."""
    own = matched(cohort.genotypes, cohort.traits, cohort.chromosomes)
    with Workers(1) as workers:
        return fit_all(own, cohort.structure(penalties), {}, FOLDS, 0, workers)


def write_vcf(path, alleles, samples):
    """`alleles` is markers by twice the samples. Markers are 1 kb apart."""
    per_chromosome = -(-len(alleles) // CHROMOSOMES)
    calls = np.array(["0|0", "0|1", "1|0", "1|1"], dtype=object)
    with open(path, "w") as file:
        file.write("##fileformat=VCFv4.2\n")
        file.writelines(f"##contig=<ID=chr{number + 1}>\n" for number in range(CHROMOSOMES))
        file.write('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n')
        print(
            "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples, sep="\t", file=file
        )
        for marker, row in enumerate(alleles):
            chromosome, place = divmod(marker, per_chromosome)
            file.write(f"chr{chromosome + 1}\t{1000 * place + 500}\tm{marker}\tA\tG\t.\t.\t.\tGT\t")
            file.write("\t".join(calls[2 * row[::2] + row[1::2]]) + "\n")


def write_csv(path, names, samples, values):
    """`values` is names by samples."""
    with open(path, "w") as file:
        print("sample", *names, sep=",", file=file)
        for sample, row in zip(samples, np.transpose(values), strict=True):
            print(sample, *(f"{value:.5g}" for value in row), sep=",", file=file)


def haplotypes(random, markers, copies, linkage=0.7):
    """Alleles from a thresholded autoregression, so that neighbours are correlated."""
    alleles = np.empty((markers, copies), dtype=np.int8)
    hidden = random.normal(size=copies)
    for marker, threshold in enumerate(ndtri(random.uniform(0.1, 0.5, markers))):
        hidden = linkage * hidden + np.sqrt(1 - linkage**2) * random.normal(size=copies)
        alleles[marker] = hidden < threshold
    return alleles


def true_effects(random, kind, markers, traits):
    effects = np.zeros((traits, markers))

    def signs(*shape):
        return random.choice([-1.0, 1.0], shape)

    def some(count, among=markers):
        return random.choice(among, count, replace=False)

    if kind == "scattered":
        for row in effects:
            row[some(5)] = signs(5)
    elif kind == "runs":
        for row in effects:
            for start in some(2, markers - GENE):
                row[start : start + GENE] = signs(1)
    elif kind == "genes":
        for row in effects:
            for gene in some(2, markers // GENE):
                row[gene * GENE : (gene + 1) * GENE] = random.normal(size=GENE)
    elif kind == "modules":
        for start in range(0, traits, MODULE):
            module = effects[start : start + MODULE]
            module[:, some(5)] = signs(len(module), 1) * signs(5)
    elif kind == "curves":
        for marker in some(8):
            distance = np.abs(np.arange(traits) - random.uniform(0, traits)) / (0.4 * traits)
            effects[:, marker] = signs(1) * np.maximum(1 - distance**2, 0)
    elif kind == "clades":
        for size in (traits, traits // 2, traits // 4):
            for start in range(0, traits, size):
                clade = effects[start : start + size]
                clade[:, some(2)] = signs(2) * random.uniform(0.5, 1.5, (len(clade), 2))
    return effects


def simulate(kind, samples, markers, traits, seed, heritability=0.4, shared_noise=0.0):
    """`shared_noise` is the correlation of the noise between neighbouring traits."""
    random = np.random.default_rng(seed)
    alleles = haplotypes(random, markers, 2 * samples)
    genotypes = (alleles[:, ::2] + alleles[:, 1::2]).astype(np.float32)
    effects = true_effects(random, kind, markers, traits)
    causal = effects.any(axis=0)
    genetic = effects[:, causal] @ genotypes[causal]
    noise = random.normal(size=genetic.shape)
    for trait in range(1, traits):
        noise[trait] = shared_noise * noise[trait - 1] + np.sqrt(1 - shared_noise**2) * noise[trait]
    spread = np.sqrt(genetic.var(axis=1).mean() * (1 / heritability - 1))
    return Cohort(genotypes, genetic + spread * noise, effects, alleles)


def standardised(rows):
    rows = rows.astype(float)
    return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)


def literal_penalty(name, effects, cohort, genes):
    """The penalty on a cvxpy variable (traits by markers), made without the package's code."""
    import cvxpy

    correlations = np.atleast_2d(np.corrcoef(cohort.traits))
    if name == "lasso":
        return cvxpy.sum(cvxpy.abs(effects))
    if name == "fused":
        left = np.flatnonzero(np.diff(cohort.chromosomes) == 0)
        signs = np.sign(np.corrcoef(cohort.genotypes).diagonal(1)[left].round(6))
        steps = effects[:, left + 1] @ np.diag(signs**2) - effects[:, left] @ np.diag(signs)
        return cvxpy.sum(cvxpy.abs(steps))
    if name == "group":
        alone = [[j] for j in np.setdiff1d(range(effects.shape[1]), np.concatenate(genes))]
        return sum(
            np.sqrt(len(gene)) * cvxpy.sum(cvxpy.norm(effects[:, gene], axis=1))
            for gene in [*genes, *alone]
        )
    if name.startswith("graph"):
        return sum(
            (1 if name == "graph" else abs(r)) * cvxpy.norm1(effects[m] - np.sign(r) * effects[k])
            for (m, k), r in np.ndenumerate(correlations)
            if m < k and abs(r) > 0.3
        )
    if name == "temporal":
        traits = standardised(cohort.traits)
        return sum(
            cvxpy.norm1(effects[t + 1] - np.polyfit(traits[t], traits[t + 1], 1)[0] * effects[t])
            for t in range(len(traits) - 1)
        )
    distances = 1 - np.abs(correlations[np.triu_indices(len(correlations), 1)])
    root = to_tree(linkage(distances, "average"))

    def below(node, product):
        if node.is_leaf():
            return product * cvxpy.norm1(effects[node.id])
        height = node.dist / root.dist
        own = (1 - height) * product * cvxpy.sum(cvxpy.norm(effects[node.pre_order()], axis=0))
        return own + below(node.left, product * height) + below(node.right, product * height)

    return below(root, 1)


def literal_problem(cohort, strengths, genes):
    """The cvxpy problem and its variable."""
    import cvxpy

    genotypes, traits = standardised(cohort.genotypes), standardised(cohort.traits)
    effects = cvxpy.Variable(cohort.effects.shape)
    objective = cvxpy.sum_squares(traits - effects @ genotypes) / (2 * traits.shape[1])
    for name, strength in strengths.items():
        objective += strength * literal_penalty(name, effects, cohort, genes)
    return cvxpy.Problem(cvxpy.Minimize(objective)), effects
