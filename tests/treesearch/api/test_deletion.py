"""`list` and `delete`."""

import shutil

import pytest
from commands import run
from records import runs_of

import treesearch
from treesearch.errors import UserError
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder


@pytest.fixture
def home(workspace, promoted, tmp_path):
    """The dataset `toy`, the search `first` and the model `actions`."""
    for part in ("mlflow", "searches/first"):
        shutil.copytree(workspace.root / part, tmp_path / part)
    (tmp_path / "datasets").mkdir()
    shutil.copy(workspace.root / "datasets" / "toy.parquet", tmp_path / "datasets")
    for model in treesearch.list_workspace("models", workspace=tmp_path)["models"]:
        if model["name"] != "actions":
            treesearch.delete("model", model["name"], workspace=tmp_path)
    return Workspace.locate(tmp_path)


def names(home):
    listing = treesearch.list_workspace(workspace=home)
    return [one["name"] for kind in ("datasets", "searches", "models") for one in listing[kind]]


def test_each_thing_can_go_only_after_what_needs_it(home):
    assert names(home) == ["toy", "first", "actions"]
    for kind, name, reason in (
        ("dataset", "toy", "needed by the search first"),
        ("search", "first", "needed by the model actions/1"),
        ("model", "actions/1", "holds the alias champion"),
        ("model", "actions/7", "no model actions/7"),
        ("dataset", "../toy", "cannot name"),
        ("network", "toy", "not dataset, search or model"),
    ):
        with pytest.raises(UserError, match=reason):
            treesearch.delete(kind, name, workspace=home)
    treesearch.delete("model", "actions", confirm=lambda what: False, workspace=home)
    assert names(home) == ["toy", "first", "actions"]

    for kind, name in (("model", "actions"), ("search", "first"), ("dataset", "toy")):
        assert treesearch.delete(kind, name, workspace=home)["deleted"]
    assert names(home) == [] and runs_of(SearchFolder(home, "first")) == []
    assert not list(home.root.rglob("*.safetensors")) and not list(home.root.glob("searches/*"))


@pytest.mark.parametrize(
    "use", [{"network.start": "first (0123abcd)"}, {"study.carried": ["first/mutual (0123abcd)"]}]
)
def test_a_search_that_another_starts_from_stays(home, use):
    record = SearchFolder(home, "first").read()
    changes = {"name": "second", "spec": record.spec | use}
    SearchFolder(home, "second").write(record.model_copy(update=changes))
    with pytest.raises(UserError, match="needed by the search second"):
        treesearch.delete("search", "first", workspace=home)


def test_a_damaged_search_is_listed_and_can_be_deleted(tmp_path):
    (tmp_path / "searches" / "bad").mkdir(parents=True)
    (tmp_path / "searches" / "bad" / "search.json").write_text("{")
    shown = run(tmp_path, "list").stdout
    assert "search.json is damaged" in shown and "No models yet" in shown
    treesearch.delete("search", "bad", workspace=tmp_path)
    assert list(tmp_path.rglob("*")) == [tmp_path / "searches"]
