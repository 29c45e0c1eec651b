import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import ray

from treesearch.api.submission import job_client


class JobServer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        versions = {"version": "4", "ray_version": ray.__version__, "ray_commit": ""}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(versions if "version" in self.path else []).encode())

    def log_message(self, *_):
        pass


def test_the_address_that_the_user_gives_wins_over_rays_variables(monkeypatch):
    given, other = servers = [HTTPServer(("127.0.0.1", 0), JobServer) for _ in range(2)]
    for server in servers:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{other.server_port}")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "for-this-test")
    try:
        job_client(f"http://127.0.0.1:{given.server_port}")
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()
    assert given.asked and not other.asked
