import json
import sys
from importlib import import_module
from importlib.util import find_spec

NAMES = (
    "ablations",
    "accuracy",
    "commands",
    "declining",
    "dominance",
    "gait",
    "importing",
    "operators",
    "portfolio",
    "predict",
    "scale",
    "search",
    "simulation",
    "step",
    "timeline",
    "utilisation",
    "vagueness",
)


def main() -> None:
    name, *arguments = [word for word in sys.argv[1:] if word != "--json"] or [""]
    if name not in NAMES:
        sys.exit(f"Usage: python -m benchmarks {{{','.join(NAMES)}}} [--json] [--help]")
    result = import_module(f"benchmarks.{name}").run(arguments)
    # `step` also runs on a host with only PyTorch and NumPy.
    if "--json" in sys.argv or not find_spec("yaml"):
        print(json.dumps(result))
    else:
        print(import_module("yaml").safe_dump(result, sort_keys=False))


if __name__ == "__main__":
    main()
