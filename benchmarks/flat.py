"""Test errors beside those of a stock search of one flat model, given the same time."""

import argparse
from typing import Any

from benchmarks.contest import Case, run_cases


def run(arguments: list[str]) -> dict[str, Any]:
    """The ratio is the peer's errors over the product's: 1.25 is a fifth fewer."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks flat", description=__doc__)
    result = run_cases(parser, arguments, 10, _contest)
    peer, product = (
        sum(case[side]["errors"] for case in result["cases"].values())
        for side in ("peer", "product")
    )
    return result | {"ratio": round(peer / product, 2) if product else None}


def _contest(case: Case) -> dict[str, Any]:
    sides = {"peer": case.peer("flat"), "product": case.product(case.seconds)}
    clips = sides["product"]["clips"]
    return {
        side: found | {"errors": round((1 - found["accuracy"]) * clips)}
        for side, found in sides.items()
    }
