"""Run the experiments, then rewrite the plots and tables that docs/paper.md shows."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.paper.experiments import (
    NOISE_LEVELS,
    SAMPLING_RATES,
    read_experiment,
    square_experiment,
)
from benchmarks.paper.markdown import replace_section
from benchmarks.paper.plots import plot
from benchmarks.paper.tables import bound_table, gain_table, rate_table

DOCS = Path(__file__).resolve().parents[2] / "docs"


def main() -> None:
    with threadpool_limits(1):  # threads only slow matrices this small
        square, reads = square_experiment(), read_experiment()

    figures = DOCS / "figures"
    figures.mkdir(exist_ok=True)
    plot(figures / "paper-2.png", square, "error", SAMPLING_RATES, "entries observed (%)")
    plot(figures / "paper-3.png", reads, "error", NOISE_LEVELS, "noisy entries (%)")
    plot(figures / "paper-4.png", reads, "rate", NOISE_LEVELS, "noisy entries (%)")

    tables = {
        "figure 2": gain_table(square, SAMPLING_RATES, "observed"),
        "figure 3": gain_table(reads, NOISE_LEVELS, "noise"),
        "figure 4": rate_table(reads),
        "theorem 1": bound_table({"square": square, "reads": reads}),
    }
    path = DOCS / "paper.md"
    page = path.read_text(encoding="utf-8")
    for name, text in tables.items():
        page = replace_section(page, name, text)
        print(f"{name}\n\n{text}\n")
    path.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
