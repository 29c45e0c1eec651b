"""Where a training step's time goes on one CPU core, beside its limit in a large product."""

import argparse
import json
import sys
import time
from collections import Counter
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.sides import OWN_PYTHON, median_seconds, run_module
from benchmarks.step import CASES, Case, product_steps
from trainables.allocator import ALLOCATOR_VARIABLES
from trainables.backbones import products

_KINDS = {
    "products": ("mm",),
    "convolutions": ("convolution",),
    "batch_norm": ("batch_norm",),
    "elementwise": ("threshold", "clamp", "add", "sub", "mul", "div", "sum", "lerp"),
    "copies": ("copy", "cat", "index", "fill"),
}
_SIDE, _SECONDS = 2048, 2.0


def run(arguments: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks operators", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=["paper", "auto"])
    cases = parser.parse_args(arguments).cases
    return run_module(OWN_PYTHON, "operators", *cases, variables=ALLOCATOR_VARIABLES)


def _limit() -> float:
    matrix = torch.randn(_SIDE, _SIDE)
    return 2 * _SIDE**3 / median_seconds(lambda: matrix @ matrix, _SECONDS)


def _shares(case: Case, limit: float) -> dict[str, Any]:
    step = product_steps(case, torch.device("cpu"), 1)
    seconds = median_seconds(step, _SECONDS)
    steps = max(1, int(_SECONDS / seconds))
    with profile(activities=[ProfilerActivity.CPU], with_flops=True) as profiled:
        start = time.perf_counter()
        for _ in range(steps):
            step()
        whole = time.perf_counter() - start
    spent, operations = Counter[str](), 0
    for event in profiled.key_averages():
        name = event.key.removeprefix("aten::")
        kind = next((k for k, words in _KINDS.items() if any(w in name for w in words)), None)
        if kind and name != event.key:
            spent[kind] += event.self_cpu_time_total
            operations += event.flops * (kind == "products")
    shares = {kind: own / 1e6 / whole for kind, own in spent.most_common()}
    rate = operations / (shares["products"] * whole)
    return {
        "milliseconds": round(1000 * seconds, 1),
        "shares": {kind: round(share, 2) for kind, share in shares.items()},
        "products_gflop": round(operations / steps / 1e9, 2),
        "products_share_of_limit": round(rate / limit, 2),
    }


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)
    products._USE_ONEDNN = False  # The profiler does not count its operations.
    best = _limit()
    found = {name: _shares(CASES[name], best) for name in sys.argv[1:]}
    print(json.dumps({"limit_gflops": round(best / 1e9)} | found))
