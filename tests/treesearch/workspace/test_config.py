import pytest

import treesearch
from treesearch.errors import UserError
from treesearch.workspace import Workspace
from treesearch.workspace.config import without_secrets


def configured(root, text):
    root.mkdir(exist_ok=True)
    (root / "config.yaml").write_text(text, encoding="utf-8")
    return root


def test_a_flag_wins_over_a_variable_and_that_over_the_file(tmp_path, monkeypatch):
    configured(tmp_path, "Address: a:1\nstorage: shared/\ntracking-uri: http://file:5000/\n")
    monkeypatch.setenv("TREESEARCH_ADDRESS", "b:2")
    home = Workspace.locate(tmp_path)
    assert (home.address, home.tracking_uri) == ("b:2", "http://file:5000")
    assert home.storage == str(tmp_path / "shared")
    assert Workspace.locate(tmp_path, address="c:3").address == "c:3"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("storge: x", "Did you mean 'storage'"),
        ("storage: [a, b]", "one line of text"),
        ("tracking_uri: head:5000", "has no scheme"),
        ("storage: a\nstorage: b", "given twice"),
        ("optuna_url: me:hunter2@db/x", "has no scheme"),
        ("optuna_url: postgresql://me:hunter2@db/x: y", "not valid YAML"),
        ("storage: ftp://me:hunter2@host/x", "cannot be opened"),
    ],
)
def test_a_mistake_is_named_without_the_password(tmp_path, text, message):
    with pytest.raises(UserError, match=message) as caught:
        Workspace.locate(configured(tmp_path, text)).files()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://me:p@ss/word@db:5432/x", "postgresql://db:5432/x"),
        ("postgresql://db/x?password=hunter2&user=me", "postgresql://db/x?password=…&user=me"),
        ("http://head:5000", "http://head:5000"),
    ],
)
def test_secrets_are_taken_out_of_uris(uri, shown):
    assert without_secrets(uri) == shown


def test_a_dataset_reaches_another_workspace_through_the_storage(tmp_path, generated):
    one, other = (configured(tmp_path / name, "storage: ../shared") for name in "ab")
    manifest, layout = generated / "manifest.csv", generated / "layout.yaml"
    facts = treesearch.import_dataset("manifest", manifest, name="d", layout=layout, workspace=one)
    assert len(treesearch.open_dataset("d", other).clips) == facts["clips"] == 144


@pytest.mark.parametrize(
    ("flags", "message"),
    [({}, "submit needs --address"), ({"address": "head", "storage": "s"}, "a host and a port")],
)
def test_submit_says_what_it_lacks(workspace, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        treesearch.submit(data="toy", workspace=workspace, **flags)
