"""Markdown for MLflow's descriptions."""

import re


def as_markdown(text: str) -> str:
    """Users' text, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|#!:@&~]", r"\\\g<0>", " ".join(text.split()))
