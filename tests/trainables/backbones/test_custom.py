import sys
from dataclasses import replace

import pytest
from bodies import SMALL, skeleton

from trainables.backbones.catalog import build_network
from trainables.backbones.custom import TRUST_VARIABLE, BackboneError, source_code, trust


def build(backbone):
    return build_network(skeleton(), replace(SMALL, backbone=backbone), 3)


def test_a_module_is_imported_only_once_the_user_names_it(tmp_path, monkeypatch):
    (tmp_path / "someone_elses").mkdir()
    (tmp_path / "someone_elses" / "net.py").write_text("from torch.nn import Flatten as Net")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(TRUST_VARIABLE, "someone_elses.net:Other")
    with pytest.raises(BackboneError, match=TRUST_VARIABLE):
        build("someone_elses.net:Net")
    assert "someone_elses" not in sys.modules
    monkeypatch.setenv(TRUST_VARIABLE, "a:B, someone_elses.net:Net")
    assert build("someone_elses.net:Net").head.in_features == 8 * 5 * 3
    code = source_code("someone_elses.net:Net")
    assert [code.folder / file for file in code.files] == [tmp_path / "someone_elses" / "net.py"]
    assert str(tmp_path) not in sys.path


@pytest.mark.parametrize(
    ("backbone", "words"),
    [
        ("ctr-gcn", "Choose stgcn or ctrgcn"),
        ("nowhere.at_all:Net", "cannot be imported.*PYTHONPATH"),
        ("own_backbones:Missing", "cannot be imported.*Missing"),
        ("builtins:dict", "subclass of torch.nn.Module"),
        ("own_backbones:NeedsMore", "secret.*may ask for frames"),
        ("own_backbones:Unpooled", r"\(batch, features\).*\(2, 8, 1, 5, 3\)"),
    ],
)
def test_a_backbone_that_cannot_be_used_says_why(backbone, words):
    trust(backbone)
    with pytest.raises(BackboneError, match=words):
        build(backbone)
