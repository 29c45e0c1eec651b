"""Opening a pose file, or a folder of frames, by its kind."""

from pathlib import Path

from search_spaces.user_input import check_file
from treesearch.data import limits, tables
from treesearch.data.layout import Layout
from treesearch.data.readers.arrays import array_recording, load_array
from treesearch.data.readers.frame_folders import frame_files, read_frames
from treesearch.data.readers.pose_json import read_json_file
from treesearch.data.readers.pose_table import read_pose_table
from treesearch.data.readers.pyskl import read_video
from treesearch.data.readers.recording import Recording
from treesearch.data.readers.skeleton_text import parse_skeleton
from treesearch.errors import UserError

SUFFIXES = (".npy", ".npz", ".json", ".pkl", ".skeleton", ".trc", ".txt", *tables.SUFFIXES)


def open_recording(path: Path | Recording, layout: Layout | None) -> Recording:
    """`layout` only tells which columns or numbers are joints. See `Recording.fitted`."""
    if isinstance(path, Recording):
        return path
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if path.is_dir():
        paths = frame_files(path)
        if len(paths) > 1 or paths[0].suffix.lower() == ".txt":
            return read_frames(paths, layout)
        path = paths[0]
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        return array_recording(load_array(path), layout)
    if suffix == ".json":
        return read_json_file(path, layout)
    if suffix == ".pkl":
        return read_video(path)
    if suffix == ".skeleton":
        check_file(path, limits.TEXT_BYTES)
        text = path.read_bytes()
        # NTU's first line counts the frames. PKU-MMD's is a frame.
        if len(text.partition(b"\n")[0].split()) < 2:
            return parse_skeleton(text)
    if suffix in SUFFIXES:
        return read_pose_table(path, layout)
    raise UserError(f"{path} is no pose file. Give {', '.join(SUFFIXES)} or a folder of frames.")
