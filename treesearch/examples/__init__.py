"""Generated clips for the demo, and the paper's tables."""
