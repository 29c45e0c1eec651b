"""The networks that a search can train. `catalog.build_network` makes one by name."""
