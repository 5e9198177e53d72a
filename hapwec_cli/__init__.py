"""Read-based haplotype assembly by quality-weighted matrix completion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hapwec_cli.errors import HapwecError as HapwecError

__version__ = "0.2.0"

# Imported on first use, so that `hapwec --help` loads neither numpy nor numba.
_MODULE_OF = {
    "assemble": "hapwec_cli.commands.assemble",
    "associate": "hapwec_cli.commands.associate",
    "compare": "hapwec_cli.commands.compare",
    "compile": "hapwec_cli.commands.compile",
    "error_bound": "hapwec_cli.completion.bounds",
    "haplotag": "hapwec_cli.commands.haplotag",
    "hapwec": "hapwec_cli.completion.algorithm",
    "inspect": "hapwec_cli.commands.inspect",
    "inspect_pairs": "hapwec_cli.commands.inspect",
    "nuwec": "hapwec_cli.completion.solver",
    "quality_weights": "hapwec_cli.completion.algorithm",
    "sequences": "hapwec_cli.commands.sequences",
    "stats": "hapwec_cli.commands.stats",
}

if TYPE_CHECKING:
    from hapwec_cli.commands.assemble import assemble as assemble
    from hapwec_cli.commands.associate import associate as associate
    from hapwec_cli.commands.compare import compare as compare
    from hapwec_cli.commands.compile import compile as compile
    from hapwec_cli.commands.haplotag import haplotag as haplotag
    from hapwec_cli.commands.inspect import inspect as inspect
    from hapwec_cli.commands.inspect import inspect_pairs as inspect_pairs
    from hapwec_cli.commands.sequences import sequences as sequences
    from hapwec_cli.commands.stats import stats as stats
    from hapwec_cli.completion.algorithm import hapwec as hapwec
    from hapwec_cli.completion.algorithm import quality_weights as quality_weights
    from hapwec_cli.completion.bounds import error_bound as error_bound
    from hapwec_cli.completion.solver import nuwec as nuwec


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, "HapwecError", "__version__"])
