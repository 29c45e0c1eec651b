"""The `import` and `inspect` commands."""

import typer

commands = typer.Typer()
