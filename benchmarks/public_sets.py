"""The public datasets in TREESEARCH_REAL_DATA, and how each is imported and split."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.command import real_data, timed


@dataclass(frozen=True, slots=True)
class PublicSet:
    folder: str
    format: str = "manifest"
    protocol: str | None = None

    @property
    def source(self) -> Path:
        folder = real_data().resolve() / self.folder
        return folder / "clips.csv" if self.format == "manifest" else folder

    def imported(self, workspace: Path, manifest: Path | None = None) -> str:
        """The dataset's name in the workspace. `manifest` stands in for the set's own."""
        layout = self.source.with_name("layout.yaml")
        more = ("--layout", layout) if self.format == "manifest" else ()
        timed(
            workspace, "import", self.format, manifest or self.source, "--name", self.folder, *more
        )
        return self.folder


SETS = {
    "utd-mhad": PublicSet("utd-mhad", "utd-mhad"),
    "sbu": PublicSet("sbu", "sbu", "folds"),
    "sbu-fold1": PublicSet("sbu", "sbu", "fold1"),
    "nw-ucla": PublicSet("nw-ucla", "nw-ucla", "xview"),
    "nw-ucla-published": PublicSet("nw-ucla", "nw-ucla", "published"),
    "ui-prmd": PublicSet("ui-prmd"),
    "penn-action": PublicSet("penn-action"),
    "wlasl100-hands": PublicSet("wlasl100-hands"),
    "bandai-namco2": PublicSet("bandai-namco2"),
    "shrec21": PublicSet("shrec21"),
}
USUAL = (
    "utd-mhad",
    "sbu-fold1",
    "nw-ucla-published",
    "ui-prmd",
    "penn-action",
    "wlasl100-hands",
    "bandai-namco2",
)
