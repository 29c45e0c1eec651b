"""Drivers on different machines, which share only a storage."""

import errno
from collections import defaultdict
from itertools import cycle
from threading import get_ident

import pytest
from commands import run, search_arguments

from search_spaces.studies import open_storage, open_study
from treesearch.errors import UserError
from treesearch.workspace import Workspace, lease, stored_log
from treesearch.workspace.record import SearchRecord
from treesearch.workspace.search_folder import SearchFolder
from treesearch.workspace.storage import Storage


@pytest.fixture
def machine(tmp_path):
    storage = str(tmp_path / "shared")
    return lambda name: SearchFolder(Workspace.locate(tmp_path / name, storage=storage), "one")


@pytest.fixture
def record():
    blank = dict.fromkeys(("dataset", "fingerprint", "protocol", "split_digest", "note"), "")
    return SearchRecord(
        name="one", classes=[], spec={}, versions={}, budget=60, tracking_uri="", **blank
    )


def test_a_second_driver_is_refused_until_the_first_has_ended(machine, workspace):
    first = machine("a")
    with first.driven():
        storage = ["--storage", first.workspace.storage]
        done = run(workspace.root, *search_arguments("one", "toy"), *storage)
        assert done.returncode == 2 and "running already" in done.stderr
    with machine("b").driven():
        assert first.files.names("searches/one") == ["driver.json"]


def test_a_silent_driver_is_replaced_and_may_write_no_more(machine, record, monkeypatch):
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


def test_files_that_are_read_while_they_are_replaced_are_read_again(machine, record, monkeypatch):
    def unsteady(files, path):
        data, turn = read(files, path), next(turns[get_ident()])
        if turn == "stale":
            raise OSError(errno.ESTALE, "Stale file handle")
        return data[:-1] if data and turn == "torn" else data

    read, turns = Storage.read, defaultdict(lambda: cycle(["torn", "stale", "whole"]))
    with (driver := machine("a")).driven():
        monkeypatch.setattr(Storage, "read", unsteady)
        driver.write(record.model_copy(update={"run_id": "run"}))
        assert machine("b").observe().state == "running"


def test_a_damaged_record_is_named_and_a_damaged_lease_is_free(machine):
    folder = machine("a")
    for name in ("driver.json", "search.json"):
        folder.files.write(folder.stored(name), b'["a", 17')
    with folder.driven(), pytest.raises(UserError, match="is damaged"):
        folder.read()


def test_only_the_end_of_a_growing_journal_is_sent(machine, record, monkeypatch):
    def noted(files, path, data):
        sent.extend([len(data)] if "journal" in path else [])
        write(files, path, data)

    def journal_files():
        return [name for name in driver.files.names("searches/one") if "journal" in name]

    write, sent = Storage.write, []
    monkeypatch.setattr(Storage, "write", noted)
    monkeypatch.setattr(stored_log, "_PIECE_BYTES", 100)
    with (driver := machine("a")).driven():
        for number in range(60):
            with driver.journal.open("a") as journal:
                journal.write(f"{number:29}\n" * (number % 3))
            driver.write(record)
            assert machine("b").log("optuna.journal").read() == driver.journal.read_bytes()
        assert max(sent) < 200 and len(sent) == 40 and len(journal_files()) > 5
    with (driver := machine("b")).driven():
        assert driver.journal.read_bytes() == machine("a").journal.read_bytes()
        # As when a damaged journal is opened, which loses its end and then grows again.
        for text in ("kept\n" * 30, "kept\n" * 60, "kept\n" + "new\n" * 90, "kept\n" * 99):
            driver.journal.write_text(text)
            driver.write(record)
            assert machine("c").log("optuna.journal").read() == text.encode()
        driver.journal.write_text(text + "last\n")
        driver.write(record)
        driver.write(record.model_copy(update={"state": "finished"}))
    assert journal_files() == ["optuna.journal"]
    assert driver.files.read(driver.stored("optuna.journal")).decode() == text + "last\n"
