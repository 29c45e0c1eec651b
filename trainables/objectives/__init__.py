"""The losses that networks learn from: the labels, and the self-supervised tasks of MS²L."""
