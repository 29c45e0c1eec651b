import sys
from importlib import import_module

from treesearch.registry.bundling import bundle_code

FILES = {
    "__init__.py": "raise_if_copied = True",
    "entry.py": '''
"""from sample.absent import nothing"""
from typing import TYPE_CHECKING
import os, sample.plain
import sample.inner.aliased as aliased
from sample import submodule
from sample.inner import (
    NAMED,
)
from .relative import VALUE
if TYPE_CHECKING:
    from sample.unused import VALUE

def values():
    from sample.late import VALUE as late
    return [sample.plain.VALUE, aliased.VALUE, submodule.VALUE, NAMED, VALUE, late]
''',
    "inner/__init__.py": "from ..deep import VALUE as NAMED",
}
LEAVES = ("plain", "inner/aliased", "submodule", "relative", "late", "deep", "unused")


def test_every_form_of_import_stays_inside_its_own_bundle(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "sample" / "inner").mkdir(parents=True)
    bundles = []
    for release in (1, 2):
        for name, text in (FILES | {f"{n}.py": f"VALUE = {release}" for n in LEAVES}).items():
            (tmp_path / "sample" / name).write_text(text)
        bundles.append(bundle_code("sample.entry", tmp_path, ["sample"]))
    monkeypatch.setitem(sys.modules, "sample", None)
    monkeypatch.syspath_prepend(tmp_path)
    entries = [import_module(f"{bundle.name}.sample.entry") for bundle in bundles]
    assert [entry.values() for entry in entries] == [[1] * 6, [2] * 6]
    assert not (bundles[0] / "sample" / "unused.py").exists()
    assert (bundles[0] / "sample" / "__init__.py").read_text() == ""
