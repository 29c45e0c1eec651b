"""The stages of a search of action trees, in the order that `fold` runs them."""
