import sys
from pathlib import Path

# The simulations and the penalties as cvxpy states them are shared with the benchmarks.
sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
