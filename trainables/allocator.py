"""The environment that a training process starts with. It imports nothing, so any may read it."""

# Without these, glibc maps and unmaps each large tensor, and page faults slow every step.
ALLOCATOR_VARIABLES = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**31)}
