"""Markdown tables, and their places in a page."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def replace_section(page: str, name: str, text: str) -> str:
    """Put `text` between the comments `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    return f"{page[: page.index(opening)]}{opening}\n\n{text}\n\n{page[page.index(closing) :]}"
