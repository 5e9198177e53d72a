"""The solver against cvxpy, and its kernels against their definitions."""

from dataclasses import replace

import cvxpy
import numpy as np
import pytest
from association_problems import (
    cross_validated,
    full_fit,
    literal_penalty,
    literal_problem,
    simulate,
    standardised,
)

from hapwec_cli.association.fit.loss import Design
from hapwec_cli.association.fit.penalty import Penalty
from hapwec_cli.association.fit.selection import Model
from hapwec_cli.association.fit.solver import Solver
from hapwec_cli.association.fit.terms import differences, groups
from hapwec_cli.association.structures import Structure, time_series

# The true effects, the strengths, and how far the genes overlap.
CASES = [
    ("scattered", {"lasso": 0.1}, 0),
    ("runs", {"lasso": 0.08, "fused": 0.1}, 0),
    ("genes", {"group": 0.12}, 0),
    ("genes", {"group": 0.09}, 4),
    ("genes", {"lasso": 0.05, "group": 0.06}, -3),
    ("modules", {"lasso": 0.12, "graph": 0.05}, 0),
    ("modules", {"lasso": 0.12, "graph-weighted": 0.1}, 0),
    ("curves", {"lasso": 0.1, "temporal": 0.2}, 0),
    ("clades", {"tree": 0.2}, 0),
    ("curves", {"lasso": 0.1, "graph": 0.03, "temporal": 0.1}, 0),
    ("runs", {"lasso": 0.08, "fused": 0.08, "temporal": 0.05}, 0),
    ("clades", {"group": 0.05, "tree": 0.1}, 0),
    ("modules", {"lasso": 0.08, "fused": 0.03, "graph": 0.04}, 0),
]


def whole(solver):
    effects = np.zeros((len(solver.effects), len(solver.loss.marker_factors)))
    effects[:, solver.markers] = solver.effects
    return effects


def model_of(cohort, penalties, overlap=0):
    everyone = np.ones(cohort.traits.shape[1], bool)
    return Model(cohort.design(), cohort.structure(penalties, overlap), everyone)


def assert_optimal(effects, problem, variable):
    optimum = problem.solve(solver="CLARABEL")
    expected, variable.value = variable.value, effects
    assert problem.objective.value == pytest.approx(optimum, rel=1e-4)
    return expected


@pytest.mark.parametrize(("kind", "strengths", "overlap"), CASES, ids=str)
def test_objective_and_zeros_match_cvxpy(kind, strengths, overlap):
    cohort = simulate(kind, 60, 150, 6, seed=2, shared_noise=0.3)
    solver = model_of(cohort, strengths, overlap).fit(strengths)
    effects = whole(solver)
    expected = assert_optimal(effects, *literal_problem(cohort, strengths, cohort.genes(overlap)))
    assert solver.converged
    assert 0 < np.count_nonzero(effects) < effects.size
    assert not effects[np.abs(expected) < 1e-9].any()
    assert effects[np.abs(expected) > 1e-3].all()


@pytest.mark.parametrize("seed", range(20))
def test_any_combination_is_optimal_after_warm_starts(seed):
    random = np.random.default_rng(seed)
    cohort = simulate(random.choice(["modules", "runs", "curves"]), 40, 40, 4, seed)
    names = random.choice(["fused", "group", "graph", "temporal", "tree"], 2, replace=False)
    strengths = {name: 10 ** random.uniform(-2, -0.7) for name in ["lasso", *names]}
    model = model_of(cohort, strengths, overlap=seed % 2)
    solver = Solver(model.loss)
    for factor in (3, 0.5, 1):
        scaled = {name: factor * strength for name, strength in strengths.items()}
        solver.solve(Penalty.of(model.terms, scaled), 1e-4)
    assert_optimal(whole(solver), *literal_problem(cohort, strengths, cohort.genes(seed % 2)))


def test_covariates_and_missing_values_match_a_joint_fit():
    random = np.random.default_rng(0)
    cohort = simulate("runs", 60, 40, 3, seed=0)
    covariates = np.array([cohort.genotypes[3] + random.normal(size=60), 1e6 + random.random(60)])
    traits = np.where(random.random((3, 60)) < 0.2, np.nan, cohort.traits + 5 * covariates[0])
    genotypes = np.where(random.random((40, 60)) < 0.1, np.float32("nan"), cohort.genotypes)
    strengths = {"lasso": 0.05, "fused": 0.05}
    model = Model(
        Design(genotypes.copy(), traits, covariates), cohort.structure(strengths), np.ones(60, bool)
    )

    filled = np.nan_to_num(genotypes - np.nanmean(genotypes, axis=1, keepdims=True))
    filled /= filled.std(axis=1, keepdims=True)
    fixed = np.vstack([np.ones(60), covariates - covariates.mean(axis=1, keepdims=True)])
    effects, free = cvxpy.Variable((3, 40)), cvxpy.Variable((3, 3))
    scaled = np.nan_to_num(traits) / model.loss.trait_scales[:, None]
    residuals = cvxpy.multiply(np.isfinite(traits), scaled - effects @ filled - free @ fixed)
    penalty = sum(
        0.05 * literal_penalty(name, effects, replace(cohort, genotypes=filled), [])
        for name in strengths
    )
    cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(residuals) / 120 + penalty)).solve("CLARABEL")
    np.testing.assert_allclose(whole(model.fit(strengths)), effects.value, atol=5e-4)


def test_a_binary_trait_has_the_logistic_loss_beside_a_quantitative_one():
    cohort = simulate("modules", 90, 40, 2, seed=0)
    covariate = np.random.default_rng(0).normal(size=90)
    cases = cohort.traits[0] + covariate > np.quantile(cohort.traits[0] + covariate, 0.7)
    design = Design(cohort.genotypes.copy(), np.array([cases, cohort.traits[1]]), covariate[None])
    structure = Structure(["lasso", "tree"], tree=[([0, 1], 0.0)])
    model = Model(design, structure, np.ones(90, bool))
    found = whole(model.fit({"lasso": 0.04, "tree": 0.03}))

    markers, fixed = standardised(cohort.genotypes), np.array([np.ones(90), covariate])
    effects, free = cvxpy.Variable((2, 40)), cvxpy.Variable((2, 2))
    fitted = effects @ markers + free @ fixed
    log_odds = fitted[0] / cases.std()
    logistic = cvxpy.sum(cvxpy.logistic(log_odds)) - cases @ log_odds
    squares = cvxpy.sum_squares(cohort.traits[1] / model.loss.trait_scales[1] - fitted[1]) / 2
    penalty = 0.04 * cvxpy.sum(cvxpy.abs(effects)) + 0.03 * cvxpy.sum(cvxpy.norm(effects, axis=0))
    cvxpy.Problem(cvxpy.Minimize((logistic + squares) / 90 + penalty)).solve("CLARABEL")
    assert np.abs(found[0]).max() > 0.05
    np.testing.assert_allclose(found, effects.value, atol=5e-4)


def test_fused_does_not_depend_on_which_allele_is_counted():
    cohort = simulate("runs", 80, 60, 1, seed=0)
    flipped = np.random.default_rng(0).random((60, 1)) < 0.5
    other = replace(cohort, genotypes=np.where(flipped, 2 - cohort.genotypes, cohort.genotypes))
    first, second = (full_fit(own, ["lasso", "fused"]).effects for own in (cohort, other))
    assert first.any()
    np.testing.assert_allclose(first, np.where(flipped, -second, second), atol=1e-3)


def test_nothing_is_learned_from_held_out_samples():
    random = np.random.default_rng(0)
    cohort = simulate("curves", 80, 40, 6, seed=0)
    cohort.genotypes[random.random((40, 80)) < 0.1] = np.nan
    strengths = {"lasso": 0.05, "graph": 0.02, "temporal": 0.02, "tree": 0.02}
    training, covariates, fits = np.arange(80) >= 20, random.normal(size=(2, 80)), []
    for _ in range(2):
        design = Design(cohort.genotypes.copy(), cohort.traits, covariates)
        fits.append(whole(Model(design, cohort.structure(strengths), training).fit(strengths)))
        for values in (cohort.genotypes, cohort.traits, covariates):
            values[:, ~training] = random.integers(9, size=(len(values), 20))
    assert fits[0].any()
    np.testing.assert_allclose(*fits, atol=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_exact_steps_match_their_definition(seed):
    random = np.random.default_rng(seed)
    order, weights = random.permutation(12), random.uniform(0, 2, 11)
    target, effects = random.normal(size=(12, 5)).round(seed % 3), cvxpy.Variable((12, 5))
    if seed % 4:
        links = np.flatnonzero(random.random(11) < 0.85)
        factors = random.choice([1, -1, 0.5, -2, 0, 1e-9], len(links))
        pairs = order[links], order[links + 1]
        terms = differences(12, *pairs, factors, weights[links], exact=True)
        norms = [
            weight * cvxpy.norm1(effects[second] - factor * effects[first])
            for first, second, factor, weight in zip(*pairs, factors, weights[links], strict=True)
        ]
    else:
        sets = [order[:2], order[2:5], order[:7], order[7:], order]
        terms = groups(sets, weights[:5], exact=True)
        norms = [weights[n] * cvxpy.sum(cvxpy.norm(effects[sets[n]], axis=0)) for n in range(5)]
    lasso = random.choice([0, 0.3])
    cost = cvxpy.sum_squares(effects - target) / 2 + lasso * cvxpy.sum(cvxpy.abs(effects))
    problem = cvxpy.Problem(cvxpy.Minimize(cost + 0.7 * sum(norms)))
    optimum = problem.solve("CLARABEL")
    effects.value = terms.shrink(target, 0.7, lasso)
    assert problem.objective.value == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("grouped", [False, True])
def test_smoothed_slopes_match_their_definition(grouped):
    random = np.random.default_rng(0)
    sets, weights = np.array([[0, 1], [1, 3], [2, 3], [0, 2]]), random.uniform(0.5, 2, 4)
    factors = random.normal(size=4)
    terms = (
        groups(sets, weights, False)
        if grouped
        else differences(4, *sets.T, factors, weights, False)
    )
    effects, centre = random.normal(size=(4, 7)), random.normal(size=(len(terms.dual_ids), 7))
    slope, duals, expected = np.zeros((4, 7)), np.empty_like(centre), np.zeros((4, 7))
    terms.add_slope(slope, effects, 0.8, 1.5, centre, duals)
    for term, start in enumerate(np.split(centre, 4)):
        operator = np.eye(4)[sets[term]]
        if not grouped:
            operator = np.array([[-factors[term], 1]]) @ operator
        dual = start + 1.5 * terms.steps[term] * operator @ effects
        dual /= np.maximum(np.linalg.norm(dual, axis=0) / (0.8 * weights[term]), 1)
        expected += operator.T @ dual
    np.testing.assert_allclose(slope, expected)


def test_tree_weights_are_those_of_kim_and_xing():
    cohort = simulate("clades", 30, 20, 4, seed=0)
    tree = [([0, 1], 1.0), ([4, 2], 2.0), ([5, 3], 4.0)]
    model = Model(cohort.design(), Structure(["tree"], tree=tree), np.ones(30, bool))
    assert model.terms["tree"].weights.tolist() == [1 / 8, 1 / 8, 1 / 2, 1, 3 / 8, 1 / 2, 0]


@pytest.mark.parametrize(
    ("names", "series"),
    [
        ("T10 T2 T0", [[2, 1, 0]]),
        ("gene1_t1 gene2_t1 gene1_t2 gene2_t2", [[0, 2], [1, 3]]),
        ("day2_mass day0.5_mass height", [[1, 0], [2]]),
        ("May June July", [[0, 1, 2]]),
        ("2024-01-30 2024-01-31 2024-02-01", [[0, 1, 2]]),
    ],
)
def test_time_series_are_read_from_the_names(names, series):
    assert time_series(names.split()) == series


@pytest.mark.parametrize(
    ("kind", "penalties"),
    [
        ("runs", ["lasso", "fused"]),
        ("genes", ["group"]),
        ("modules", ["lasso", "graph"]),
        ("curves", ["lasso", "temporal"]),
        ("clades", ["tree"]),
    ],
)
def test_the_matching_penalty_comes_closer_than_the_lasso(kind, penalties):
    cohort = simulate(kind, 120, 150, 12, seed=0)
    errors = [
        np.linalg.norm(
            cross_validated(cohort.design(), cohort.structure(names))[0] - cohort.effects
        )
        for names in (penalties, ["lasso"])
    ]
    assert errors[0] < errors[1]


def test_noise_is_not_predicted():
    cohort = simulate("scattered", 100, 300, 8, seed=0, heritability=1e-9)
    _, _, (path, *_) = cross_validated(cohort.design(), cohort.structure(["lasso", "tree"]))
    assert path.errors.min() > 0.98
