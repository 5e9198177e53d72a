"""Choosing the strengths by cross-validation, and fitting all samples at them."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from hapwec_cli.association.fit.loss import Design, Loss
from hapwec_cli.association.fit.penalty import Penalty
from hapwec_cli.association.fit.solver import ROUGH, Solver
from hapwec_cli.association.fit.structure_terms import terms_of
from hapwec_cli.association.structures import Structure
from hapwec_cli.runtime.workers import Workers

log = logging.getLogger(__name__)
# Gradients at zero are correlations, so a path that starts at one needs nothing from the data.
LEVELS = 0.85 ** np.arange(57)
RISE, PATIENCE = 1.001, 3  # a path ends after this many levels this far above its least error
BALANCE_STEP, MOST_BALANCE_STEPS = 3.0, 4
FINAL_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Path:
    """Held-out errors as all free strengths fall together, in the proportions `balance`."""

    balance: dict[str, float]
    levels: np.ndarray
    unexplained: np.ndarray  # levels by traits: squared error over that of the covariates alone

    @property
    def errors(self) -> np.ndarray:
        return self.unexplained.mean(axis=1)

    @property
    def best(self) -> int:
        return int(self.errors.argmin())


class Model:
    """Everything that is learned from one set of training samples."""

    def __init__(self, design: Design, structure: Structure, training: np.ndarray) -> None:
        self.loss = Loss(design, training)
        self.terms = terms_of(structure, self.loss)
        self._held_out = ~training & ~np.isnan(design.traits)

    def strengths(self, balance: Mapping[str, float], level: float) -> dict[str, float]:
        """A dense network gets a weaker strength, so that a balance of one is always even."""
        crowding = {name: terms.crowding for name, terms in self.terms.items()}
        return {name: level * share / crowding.get(name, 1) for name, share in balance.items()}

    def held_out_errors(self, solver: Solver) -> np.ndarray:
        return (solver.loss.squared_errors(solver.residuals) * self._held_out).sum(axis=1)

    def fit(self, strengths: Mapping[str, float], tolerance: float = FINAL_TOLERANCE) -> Solver:
        solver = Solver(self.loss)
        solver.solve(Penalty.of(self.terms, strengths), tolerance)
        if not solver.converged:
            log.warning("the fit stopped short of its tolerance, so small effects are uncertain")
        return solver


@dataclass(frozen=True)
class CrossValidation:
    design: Design
    structure: Structure
    given: Mapping[str, float]
    folds: np.ndarray  # the fold of each sample
    workers: Workers
    report: Callable[[float], object] = lambda share: None  # more of the longest search is done

    def search(self) -> list[Path]:
        """The paths tried, the best first. Each balance moves by steps while that helps."""
        models = [
            Model(self.design, self.structure, self.folds != fold)
            for fold in range(self.folds.max() + 1)
        ]
        free = [name for name in self.structure.penalties if name not in self.given]
        share = 1 / (1 + (MOST_BALANCE_STEPS + 1) * len(free[1:]))
        paths = [self._path(models, dict.fromkeys(free, 1.0), share)]
        for name in free[1:]:
            for factor in (BALANCE_STEP, 1 / BALANCE_STEP):
                start = paths[0]
                for _ in range(MOST_BALANCE_STEPS):
                    balance = paths[0].balance
                    path = self._path(models, balance | {name: balance[name] * factor}, share)
                    better = path.errors.min() < paths[0].errors.min()
                    paths.insert(0 if better else len(paths), path)
                    if not better:
                        break
                if paths[0] is not start:
                    break
        return paths

    def _path(self, models: list[Model], balance: dict[str, float], share: float) -> Path:
        solvers = [Solver(model.loss) for model in models]
        baseline = np.sum(list(map(Model.held_out_errors, models, solvers)), axis=0)

        def advance(task: tuple[Model, Solver, float]) -> np.ndarray:
            model, solver, level = task
            strengths = model.strengths(balance, level) | dict(self.given)
            solver.solve(Penalty.of(model.terms, strengths), ROUGH)
            return model.held_out_errors(solver)

        unexplained = []
        for level in LEVELS if balance else LEVELS[:1]:
            tasks = [(*pair, level) for pair in zip(models, solvers, strict=True)]
            total = np.sum(list(self.workers.map(advance, tasks)), axis=0)
            self.report(share / len(LEVELS))
            unexplained.append(np.divide(total, baseline, np.ones(len(total)), where=baseline > 0))
            errors = np.mean(unexplained, axis=1)
            if errors[-PATIENCE:].min() > RISE * errors.min():
                break
        self.report(share * (1 - len(unexplained) / len(LEVELS)))
        return Path(balance, LEVELS[: len(unexplained)], np.array(unexplained))


def assign_folds(samples: int, folds: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(samples) % folds


def choose_and_fit(search: CrossValidation) -> tuple[np.ndarray, dict[str, float], list[Path]]:
    """Effects (traits by markers) in the inputs' units, their strengths, and the paths tried."""
    model = Model(search.design, search.structure, np.ones(len(search.folds), bool))
    for name, terms in model.terms.items():
        if name.startswith("graph"):
            log.info(f"the network of traits has {len(terms.weights):,} edges")
        if not len(terms.weights):
            log.warning(f"{name} finds nothing to link, so it has no effect")
    paths = search.search()
    chosen = model.strengths(paths[0].balance, paths[0].levels[paths[0].best])
    # Rounded as they are shown, so that giving them by hand repeats the fit.
    strengths = {name: float(f"{value:.3g}") for name, value in chosen.items()} | dict(search.given)
    solver, loss = model.fit(strengths), model.loss
    effects = np.zeros((len(loss.traits), len(loss.marker_factors)))
    effects[:, solver.markers] = solver.effects * loss.marker_factors[solver.markers]
    return effects * loss.trait_scales[:, None], strengths, paths
