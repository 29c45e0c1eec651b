"""Where a saved model predicts."""

import torch

# A GPU with less is in other use, as by a search.
_LEAST_FREE_BYTES = 2**30


def prediction_device() -> str:
    """`cuda` if there is a GPU that works and has room, or else `cpu`."""
    try:
        if torch.cuda.is_available() and torch.cuda.mem_get_info()[0] >= _LEAST_FREE_BYTES:
            # PyTorch also lists cards for which it has no kernels.
            torch.ones(1, device="cuda").sum().item()
            return "cuda"
    except RuntimeError:
        pass
    return "cpu"
