"""Drivers on different machines, which share only a storage."""

import pytest
from commands import run, search_arguments

from search_spaces.studies import open_storage, open_study
from treesearch.errors import UserError
from treesearch.workspace import Workspace, lease
from treesearch.workspace.search_folder import SearchFolder


@pytest.fixture
def machine(tmp_path):
    storage = str(tmp_path / "shared")
    return lambda name: SearchFolder(Workspace.locate(tmp_path / name, storage=storage), "one")


def test_a_second_driver_is_refused_until_the_first_has_ended(machine, workspace):
    first = machine("a")
    with first.driven():
        storage = ["--storage", first.workspace.storage]
        done = run(workspace.root, *search_arguments("one", "toy"), *storage)
        assert done.returncode == 2 and "running already" in done.stderr
    with machine("b").driven():
        assert first.files.names("searches/one") == ["driver.json"]


def test_a_silent_driver_is_replaced_and_may_write_no_more(
    machine, workspace, searched, monkeypatch
):
    record = SearchFolder(workspace, "first").read()
    monkeypatch.setattr(lease, "_SILENCE_SECONDS", 0.0)
    first, second = machine("a"), machine("b")
    with first.driven():
        first.journal.write_text("{}\n")
        first.write(record)
        with second.driven():
            assert second.journal.read_text() == "{}\n"
            with pytest.raises(UserError, match="Another driver has taken over"):
                first.write(record)
            second.write(record)


def test_a_journal_is_read_up_to_a_line_that_was_cut_short(tmp_path):
    def reopened():
        storage = open_storage(tmp_path / "journal")
        return open_study(storage, "a", "b", seed=0, first_trials=[], startup_trials=1)

    reopened().optimize(lambda trial: trial.suggest_float("x", 0, 1), 2)
    whole = (tmp_path / "journal").read_bytes()
    (tmp_path / "journal").write_bytes(whole + whole[:20] + whole)
    assert [trial.state.name for trial in reopened().trials] == ["COMPLETE"] * 2
