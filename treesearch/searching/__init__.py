"""The four-stage search: encoders, structures, nodes and fusion."""
