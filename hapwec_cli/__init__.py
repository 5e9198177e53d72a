"""Read-based haplotype assembly by quality-weighted matrix completion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hapwec_cli.errors import HapwecError as HapwecError

__version__ = "0.1.0"

# Imported on first use, so that `hapwec --help` loads neither numpy nor numba.
_MODULE_OF = {
    "assemble": "hapwec_cli.pipeline",
    "associate": "hapwec_cli.association.analysis",
    "compare": "hapwec_cli.evaluation.comparison",
    "error_bound": "hapwec_cli.completion.bounds",
    "haplotag": "hapwec_cli.tagging.tagging",
    "hapwec": "hapwec_cli.completion.algorithm",
    "inspect": "hapwec_cli.tagging.inspection",
    "nuwec": "hapwec_cli.completion.solver",
    "quality_weights": "hapwec_cli.completion.algorithm",
    "sequences": "hapwec_cli.evaluation.haplotype_sequences",
    "stats": "hapwec_cli.evaluation.statistics",
}

if TYPE_CHECKING:
    from hapwec_cli.association.analysis import associate as associate
    from hapwec_cli.completion.algorithm import hapwec as hapwec
    from hapwec_cli.completion.algorithm import quality_weights as quality_weights
    from hapwec_cli.completion.bounds import error_bound as error_bound
    from hapwec_cli.completion.solver import nuwec as nuwec
    from hapwec_cli.evaluation.comparison import compare as compare
    from hapwec_cli.evaluation.haplotype_sequences import sequences as sequences
    from hapwec_cli.evaluation.statistics import stats as stats
    from hapwec_cli.pipeline import assemble as assemble
    from hapwec_cli.tagging.inspection import inspect as inspect
    from hapwec_cli.tagging.tagging import haplotag as haplotag


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, "HapwecError", "__version__"])
