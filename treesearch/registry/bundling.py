"""Copies the code that a model needs into one package, named by its content.

MLflow's own `code_paths` and `infer_code_paths` keep the modules' names, so a model would run an
installed treesearch of another release, or the code of another model that was loaded before it.
"""

import ast
import hashlib
from collections.abc import Sequence
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

_OWN_PACKAGES = ("treesearch", "trainables", "search_spaces")
# Stands for the bundle's name, until all its content is known.
_UNNAMED = "__unnamed_bundle__"


def bundle_code(entry: str, folder: Path, packages: Sequence[str] = _OWN_PACKAGES) -> Path:
    """Copy the module `entry`, and whatever it imports of `packages`, into a package in `folder`.

    A package's `__init__` is copied only if something is imported from it.
    """
    files: dict[str, Path] = {}
    led: dict[str, _Imports] = {}
    waiting = [entry]
    while waiting:
        if (module := waiting.pop()) not in files and (path := _source_file(module)):
            files[module], led[module] = path, _Imports(module, path, packages, _UNNAMED)
            waiting += led[module].needed
    sources = {module: path.read_text(encoding="utf-8") for module, path in sorted(files.items())}
    bundle = folder / f"treesearch_model_{hashlib.sha256(repr(sources).encode()).hexdigest()[:12]}"
    for module, path in files.items():
        place = bundle.joinpath(*module.split("."))
        copy = place / path.name if path.stem == "__init__" else place.with_suffix(".py")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(led[module].source.replace(_UNNAMED, bundle.name), encoding="utf-8")
    for directory in (bundle, *bundle.glob("**/")):
        (directory / "__init__.py").touch()
    return bundle


def _source_file(module: str) -> Path | None:
    """Found without running the module."""
    top, *rest = module.split(".")
    place = Path(str(import_module(top).__file__)).parent.joinpath(*rest)
    found = (path for path in (place / "__init__.py", place.with_suffix(".py")) if path.is_file())
    return next(found, None)


class _Imports(ast.NodeTransformer):
    """A module's `source` with its imports of `packages` led into `bundle`, and those `needed`."""

    def __init__(self, module: str, path: Path, packages: Sequence[str], bundle: str) -> None:
        self._packages, self._bundle = packages, bundle
        self._parent = module if path.stem == "__init__" else module.rpartition(".")[0]
        self.needed: list[str] = []
        self.source = ast.unparse(self.visit(ast.parse(path.read_bytes()))) + "\n"

    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, ast.expr) else super().visit(node)  # It holds no import.

    def visit_If(self, node: ast.If) -> ast.AST:
        never_run = ast.unparse(node.test).endswith("TYPE_CHECKING") and not node.orelse
        return node if never_run else self.generic_visit(node)

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        statements: list[ast.stmt] = [node]
        for alias in node.names:
            if (top := alias.name.partition(".")[0]) in self._packages:
                self.needed.append(alias.name)
                alias.name = f"{self._bundle}.{alias.name}"
                if not alias.asname:
                    statements.append(ast.ImportFrom(self._bundle, [ast.alias(top)], 0))
        return statements

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        module = resolve_name("." * node.level + (node.module or ""), self._parent)
        if module.partition(".")[0] not in self._packages:
            return node
        names = (f"{module}.{alias.name}" for alias in node.names)
        self.needed += [name if _source_file(name) else module for name in names]
        return ast.ImportFrom(f"{self._bundle}.{module}", node.names, 0)
