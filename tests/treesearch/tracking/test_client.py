"""An MLflow that several users share."""

import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mlflow import MlflowClient

from treesearch.errors import UserError
from treesearch.tracking import client as client_module
from treesearch.tracking.client import open_client
from treesearch.workspace import Workspace


def test_each_login_gets_an_experiment_unless_one_is_named(tmp_path, monkeypatch):
    def name(**settings):
        experiment = open_client(replace(home, **settings))[1]
        return database.get_experiment(experiment).name

    home = Workspace.locate(tmp_path)
    database = MlflowClient(open_client(home)[0].tracking_uri)
    monkeypatch.setattr(client_module, "MlflowClient", lambda *_: database)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ann")
    assert name() == "treesearch"
    assert name(tracking_server="http://127.0.0.1:1") == "treesearch of ann"
    assert name(tracking_server="http://o%27b:secret@127.0.0.1:1") == "treesearch of o'b"
    assert name(tracking_server="http://127.0.0.1:1", experiment="lab") == "lab"
    database.rename_experiment(database.get_experiment_by_name("lab").experiment_id, "paper")
    assert name(experiment="lab") == "paper"


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "Set MLFLOW_TRACKING_USERNAME"), (403, "Ask the owner")]
)
def test_a_refused_login_is_explained(tmp_path, status, advice):
    class Refusal(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        home = Workspace.locate(tmp_path, tracking_uri=f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(UserError, match=advice):
            open_client(home)
        server.shutdown()
