"""The submitting side: recordings, a workspace and the cluster's token."""

import json
import subprocess

from commands import PROGRAM, user_environment
from machines import TOKEN

import treesearch
from treesearch.examples.generated_actions import write_clips
from treesearch.workspace import Workspace
from treesearch.workspace.search_folder import SearchFolder


class Laptop:
    def __init__(self, home):
        self.home, self.workspace, self.clips = home, home / "workspace", home / "recordings"
        self.clips.mkdir(parents=True)
        write_clips(self.clips, subjects=6, takes=2)
        (home / "private_notes.py").write_text("patients = 6\n")
        manifest, layout = self.clips / "manifest.csv", self.clips / "layout.yaml"
        treesearch.import_dataset(
            "manifest", manifest, name="toy", layout=layout, workspace=self.workspace
        )

    def start(self, *arguments, **variables):
        own = {"HOME": str(self.home), "RAY_AUTH_TOKEN": TOKEN} | variables
        return subprocess.Popen(
            [*PROGRAM, *map(str, arguments), "--json"],
            env=user_environment(self.workspace, **own),
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **variables):
        return ended(self.start(*arguments, **variables))

    def ask(self, *arguments):
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def folder(self, search, **flags):
        return SearchFolder(Workspace.locate(self.workspace), search, **flags)


def ended(process):
    output = process.communicate(timeout=600)
    return subprocess.CompletedProcess(process.args, process.returncode, *output)
