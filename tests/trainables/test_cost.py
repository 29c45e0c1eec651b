import subprocess
import sys

import torch
from torch.nn import functional

from trainables.cost import operations


def test_products_and_writes_are_counted_also_inside_other_operations():
    inputs, weight = torch.ones(2, 3, 4), torch.ones(5, 4)
    with torch.inference_mode():
        written = operations(lambda: inputs + 1) // inputs.numel()
        assert operations(lambda: inputs.view(6, 4)) == 0
        counted = operations(lambda: functional.linear(inputs, weight))
    assert counted - 2 * 6 * 4 * 5 in (30 * written, 60 * written)


def test_counting_does_not_import_the_compiler():
    program = (
        "import sys, torch; from trainables.cost import operations;"
        "operations(lambda: torch.ones(2, 2) @ torch.ones(2, 2));"
        "sys.exit('torch._dynamo' in sys.modules or 'triton' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
