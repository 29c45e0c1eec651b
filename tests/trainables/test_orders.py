import errno

import pytest

from trainables.orders import failure_message


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (RuntimeError("CUDA error: out of memory"), "memory"),
        (
            RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"),
            "memory",
        ),
        (
            RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
            "memory",
        ),
        (RuntimeError("CUDA error: unspecified launch failure"), "machine"),
        (RuntimeError("CUDA error: uncorrectable ECC error encountered"), "machine"),
        (RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), "machine"),
        (OSError(errno.ESTALE, "Stale file handle"), "machine"),
        (OSError(errno.ENOSPC, "No space left on device"), "storage"),
        (RuntimeError("CUDA error: device-side assert triggered"), "bug"),
        (IndexError("index 3 is out of bounds"), "bug"),
    ],
)
def test_only_what_no_retry_can_mend_ends_a_search(error, cause):
    assert failure_message(error).cause == cause
