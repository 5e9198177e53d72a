"""Read-based haplotype assembly by quality-weighted matrix completion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hapwec_cli.errors import HapwecError as HapwecError

__version__ = "0.1.0"

# Imported on first use, so that `hapwec --help` loads neither numpy nor numba.
_MODULE_OF = {
    "assemble": "hapwec_cli.pipeline",
}

if TYPE_CHECKING:
    from hapwec_cli.pipeline import assemble as assemble


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, "HapwecError", "__version__"])
