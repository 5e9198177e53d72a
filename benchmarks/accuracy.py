"""Run hapwec beside the peers that are on PATH, and print accuracy, time and peak memory."""

import argparse
import json
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import tools
from benchmarks.cases import Case, add_folders
from benchmarks.paper.markdown import table
from benchmarks.shell import CommandError, Cost, measure
from hapwec_cli import HapwecError, compare

MEASURES = "errors / links / false / auNC in kb"


def accuracy_cell(case: Case, phased: Path) -> str:
    return scores_cell(case.truth, phased) if case.truth else "no truth"


def scores_cell(truth: Path, phased: Path, sample: str | None = None) -> str:
    scores = compare(truth, phased, sample=sample).totals
    span = f"{scores.aunc_kb:.{int(scores.aunc_kb < 10)}f}"
    return f"{scores.errors} / {scores.links} / {scores.false_heterozygotes} / {span}"


def run_or_reuse(command: str, case: Case, folder: Path, reuse: bool) -> Cost:
    """An output is reused only if the same command made it from unchanged files."""
    stamps = [[path.stat().st_size, path.stat().st_mtime] for path in case.input_files]
    record, key = folder / "run.json", [command, stamps]
    if reuse and record.exists() and (kept := json.loads(record.read_text()))["key"] == key:
        return Cost(*kept["cost"])
    folder.mkdir(exist_ok=True)
    record.unlink(missing_ok=True)
    cost = measure(command, folder)
    record.write_text(json.dumps({"key": key, "cost": cost}))
    return cost


def cells(tool: tools.Tool, case: Case, work: Path) -> tuple[str, str, str]:
    """Accuracy, seconds and megabytes."""
    if not (command := tool.command(case, 1)):
        return ("cannot",) * 3
    print(f"{case.name}: {tool.name}", file=sys.stderr)
    folder = work / re.sub(r"\W+", "-", tool.name.lower())
    try:
        cost = run_or_reuse(command, case, folder, reuse=tool not in tools.OURS)
        accuracy = accuracy_cell(case, folder / tools.OUTPUT)
    except (CommandError, HapwecError) as error:
        print(f"failed: {error}", file=sys.stderr)
        return ("failed",) * 3
    return accuracy, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    add_folders(parser)
    parser.add_argument("--peers", nargs="*", choices=tools.PEERS, default=list(tools.PEERS))
    parser.add_argument("--keep", type=Path, help="keep outputs here, and reuse those of peers")
    given = parser.parse_args()
    if len({case.name for case in given.cases}) < len(given.cases):
        parser.error("two folders have the same name")

    chosen, results = tools.OURS + tools.installed(given.peers), {}
    with TemporaryDirectory() as temporary:
        for case in given.cases:
            work = Path(given.keep or temporary, case.name).resolve()
            plain = tools.unpacked(case, work)
            results[case.name] = [cells(tool, plain, work) for tool in chosen]
    titles = [f"Accuracy: {MEASURES}", "Seconds, with one thread", "Peak memory in MB"]
    for index, title in enumerate(titles):
        rows = [[name, *(cell[index] for cell in row)] for name, row in results.items()]
        print(f"{title}\n\n{table(['set', *(tool.name for tool in chosen)], rows)}\n")
    sys.exit(any("failed" in cell for row in results.values() for cell in row))


if __name__ == "__main__":
    main()
