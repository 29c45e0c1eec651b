import json
import sys
from importlib import import_module

import yaml

NAMES = ("accuracy", "importing", "scale")


def main() -> None:
    name, *arguments = [word for word in sys.argv[1:] if word != "--json"] or [""]
    if name not in NAMES:
        sys.exit(f"Usage: python -m benchmarks {{{','.join(NAMES)}}} [--json] [--help]")
    result = import_module(f"benchmarks.{name}").run(arguments)
    print(json.dumps(result) if "--json" in sys.argv else yaml.safe_dump(result, sort_keys=False))


if __name__ == "__main__":
    main()
