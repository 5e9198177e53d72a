"""What each stage adds: phase with one taken out or replaced, and print the accuracy."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import MEASURES, accuracy_cell
from benchmarks.cases import Case, add_folders
from benchmarks.paper.markdown import table
from benchmarks.tools import assemble_case
from hapwec_cli.commands.solving import build_matrix
from hapwec_cli.completion.windows import Windows, guess_signs
from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.phasing.solve import solve_multilevel


def flat_matrix(*arguments: Any) -> ReadMatrix:
    """Every allele call keeps its sign, and gets the median quality."""
    matrix = build_matrix(*arguments)
    scores = matrix.entries["quality"]
    if scores.any():
        scores[scores > 0] = int(np.median(scores[scores > 0]))
    return matrix


def random_start(*arguments: Any) -> tuple[np.ndarray, np.ndarray]:
    """NuWeC's connected components, with random signs."""
    signs, components = solve_multilevel(*arguments)
    return np.random.default_rng(1).choice([-1, 1], len(signs)).astype(signs.dtype), components


def start_alone(windows: Windows) -> np.ndarray:
    """The guess from which NuWeC starts in each window, with no step taken."""
    return guess_signs(windows)[0]


START = {"hapwec_cli.phasing.multilevel.orient_windows": start_alone}
FLAT = {"hapwec_cli.commands.solving.build_matrix": flat_matrix}
RANDOM = {"hapwec_cli.phasing.solve.solve_multilevel": random_start}
STAGES = {  # what is replaced, and whether to refine
    "the start alone": (START, False),
    "NuWeC, flat qualities": (FLAT, False),
    "NuWeC (`--no-refine`)": ({}, False),
    "refined, flat qualities": (FLAT, True),
    "refined from a random start": (RANDOM, True),
    "refined from the start alone": (START, True),
    "refined from NuWeC (default)": ({}, True),
}


def stage_cell(case: Case, replacements: dict[str, Any], refine: bool) -> str:
    with ExitStack() as stack:
        phased = Path(stack.enter_context(TemporaryDirectory()), "phased.vcf")
        used = [stack.enter_context(patch(name, wraps=new)) for name, new in replacements.items()]
        assemble_case(case, phased, refine=refine)
        if not all(replacement.called for replacement in used):
            raise SystemExit(f"hapwec did not call {', '.join(replacements)}")
        return accuracy_cell(case, phased)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.stages", description=__doc__)
    add_folders(parser)
    rows = [
        [case.name, *(stage_cell(case, *stage) for stage in STAGES.values())]
        for case in parser.parse_args().cases
        if case.truth
    ]
    print(f"{MEASURES}\n\n{table(['set', *STAGES], rows)}")


if __name__ == "__main__":
    main()
