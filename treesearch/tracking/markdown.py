"""Markdown for MLflow's descriptions."""

import re

# Some screens show a description unrendered, so punctuation that cannot be markup is left alone.
_MARKUP = re.compile(r"[\\`*\[\]<|@~]|[:&](?=\S)|(?<![^\W_])_|_(?![^\W_])|^[#>+-]")


def as_markdown(text: str) -> str:
    """Users' text, so that Markdown shows it as it is."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def as_table(rows: list[list[str]]) -> str:
    """The first row holds the headings."""
    headings, *cells = ([as_markdown(cell) for cell in row] for row in rows)
    lines = (headings, ["---"] * len(headings), *cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
