"""Make the example of `hapwec associate` in this folder. Every value in it is simulated."""

import sys
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent
sys.path.insert(0, str(FOLDER.parents[1] / "benchmarks"))

from association_problems import simulate, write_csv, write_vcf  # noqa: E402

cohort = simulate("modules", samples=150, markers=100, traits=10, seed=0, heritability=0.5)
samples = [f"plant{number:03}" for number in range(150)]
traits = [
    f"{organ}_{size}"
    for organ in ("leaf", "root")
    for size in ("area", "count", "length", "mass", "width")
]
greenhouse = np.random.default_rng(0).integers(2, size=len(samples))

write_vcf(FOLDER / "cohort.vcf", cohort.alleles, samples)
write_csv(FOLDER / "traits.csv", traits, samples, np.round(20 + cohort.traits + 2 * greenhouse, 2))
write_csv(FOLDER / "covariates.csv", ["greenhouse"], samples, [greenhouse])
with open(FOLDER / "genes.bed", "w") as file:
    for gene in range(20):
        start = gene % 10 * 5000
        print(f"chr{gene // 10 + 1}", start, start + 5000, f"gene{gene + 1}", sep="\t", file=file)
with open(FOLDER / "true_effects.tsv", "w") as file:
    print("marker", "trait", "effect", sep="\t", file=file)
    for marker, trait in np.argwhere(cohort.effects.T):
        print(f"m{marker}", traits[trait], cohort.effects[trait, marker], sep="\t", file=file)
