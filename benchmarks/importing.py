"""Import speed and memory on generated NTU-shaped files.

`run([])` takes under a minute. `run(["--clips", "11000", "114000"])` is NTU-120's size, and needs
about 10 GB of scratch space.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from treesearch.data.cleaning.raw_clips import clean_clip
from treesearch.data.dataset import open_dataset
from treesearch.data.protocols import split
from treesearch.data.readers.skeleton_text import parse_skeleton
from treesearch.data.skeletons import NTU25

_DISTINCT_CLIPS = 200
_PADDED_FRAMES = 300
_MEASURE = """
import json, re, resource, sys, time
from treesearch.api.datasets import import_dataset
from treesearch.data.near_copies import NearCopyFinder
if sys.argv[4:]:
    NearCopyFinder.add = lambda *_: None
start = time.perf_counter()
clips = import_dataset(sys.argv[1], sys.argv[2], name="scale", workspace=sys.argv[3])["clips"]
own, workers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
# getrusage's peak would include that of the process which started this one.
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps({
    "clips": clips,
    "seconds": round(time.perf_counter() - start, 1),
    "cpu_seconds": round(sum(own[:2]) + sum(workers[:2]), 1),
    "peak_mb": peak // 1024,
    "worker_peak_mb": workers.ru_maxrss // 1024,
}))
"""


def run(arguments: list[str]) -> dict[str, Any]:
    writers = {"ntu": _write_skeletons, "ctrgcn": _write_npz, "pyskl": _write_pickle}
    parser = argparse.ArgumentParser(prog="python -m benchmarks importing", description=__doc__)
    parser.add_argument("--clips", type=int, nargs="*", default=[2000])
    parser.add_argument("--formats", nargs="*", choices=list(writers), default=list(writers))
    options = parser.parse_args(arguments)
    clips = _generated_clips()
    with tempfile.TemporaryDirectory() as folder:
        parsing = _parsing_speeds(_write_texts(Path(folder), clips))
    imports = []
    for format in options.formats:
        for count in options.clips:
            with tempfile.TemporaryDirectory() as folder:
                source = writers[format](Path(folder), clips, count)
                imports.append({"format": format, **_import(format, source, Path(folder))})
    return {"parsing": parsing, "imports": imports}


def _generated_clips() -> list[np.ndarray]:
    """Clips with NTU's mean length of about 85 frames, a quarter of them with two people."""
    rng = np.random.default_rng(0)
    clips = []
    for number in range(_DISTINCT_CLIPS):
        frames, people = int(rng.integers(40, 130)), 1 + (number % 4 == 0)
        poses = rng.uniform([-0.25, -0.9, 2.9], [0.25, 0.8, 3.1], (people, 25, 3))
        poses[1:, :, 0] += 1
        clips.append(np.float32(poses + rng.normal(0, 0.01, (frames, *poses.shape)).cumsum(0)))
    return [np.asarray(clip) for clip in clips]


def _named(clips: list[np.ndarray], count: int) -> Iterator[tuple[str, int]]:
    """NTU names, each with the number of the generated clip that fills it."""
    for number in range(count):
        rest, action = divmod(number, 120)
        take, performer = divmod(rest, 106)
        name = f"S{take + 1:03}C{take % 3 + 1:03}P{performer + 1:03}R001A{action + 1:03}"
        yield name, number % len(clips)


def _write_texts(folder: Path, clips: list[np.ndarray]) -> list[Path]:
    rest = "277.419 191.8218 1036.233 519.1677 -0.2059419 0.05349901 0.9692109 -0.1239193 2"
    paths = [folder / f"{number}.txt" for number in range(len(clips))]
    for path, clip in zip(paths, clips, strict=True):
        lines = [str(len(clip))]
        for frame in clip.tolist():
            lines.append(str(len(frame)))
            for person, pose in enumerate(frame):
                lines += [f"7205759403793110{person} 0 1 1 1 1 0 0.02764709 0.05745083 2", "25"]
                lines += [f"{x:.7g} {y:.7g} {z:.7g} {rest}" for x, y, z in pose]
        path.write_text("\n".join(lines) + "\n", newline="\r\n")
    return paths


def _write_skeletons(folder: Path, clips: list[np.ndarray], count: int) -> Path:
    """Links to a few real files, since the full set would take 35 GB."""
    texts = _write_texts(folder, clips)
    for name, number in _named(clips, count):
        os.link(texts[number], folder / f"{name}.skeleton")
    return folder


def _write_npz(folder: Path, clips: list[np.ndarray], count: int) -> Path:
    """CTR-GCN's arrays at full size (180 kB a clip), compressed to spare the disk."""
    path, rng = folder / "NTU120_CSub.npz", np.random.default_rng(0)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for side, size in ("train", count // 2), ("test", count - count // 2):
            with archive.open(f"y_{side}.npy", "w") as file:
                np.save(file, np.eye(120)[np.arange(size) % 120])
            with archive.open(f"x_{side}.npy", "w", force_zip64=True) as file:
                shape = size, _PADDED_FRAMES, 150
                np.lib.format.write_array_header_1_0(
                    file, {"descr": "<f4", "fortran_order": False, "shape": shape}
                )
                for number in range(size):
                    clip = clips[number % len(clips)]
                    row = np.zeros((_PADDED_FRAMES, 2, 25, 3), np.float32)
                    # A coarse grid compresses faster. Each clip has a build of its own, or it
                    # would be a copy.
                    build = rng.integers(-4, 5, (25, 3))
                    row[: len(clip)] = (np.round(clip * 16) + build) / 16
                    file.write(row.tobytes())
    return path


def _write_pickle(folder: Path, clips: list[np.ndarray], count: int) -> Path:
    annotations = [
        {
            "frame_dir": name,
            "label": int(name[-3:]) - 1,
            "total_frames": len(clips[number]),
            "keypoint": clips[number].swapaxes(0, 1).astype(np.float16, order="C"),
        }
        for name, number in _named(clips, count)
    ]
    path = folder / "ntu120_3danno.pkl"
    with path.open("wb") as file:
        pickle.dump({"split": {}, "annotations": annotations}, file, protocol=4)
    return path


def _import(format: str, source: Path, folder: Path) -> dict[str, Any]:
    """Import in a process of its own, so that its peak memory is its own; then read it back."""
    command = [sys.executable, "-c", _MEASURE, format, str(source), str(folder / "workspace")]
    result = json.loads(subprocess.check_output(command))
    plain = json.loads(subprocess.check_output([*command[:-1], str(folder / "plain"), "plain"]))
    result["cpu_seconds_without_near_copies"] = plain["cpu_seconds"]
    start = time.process_time()
    dataset = open_dataset("scale", folder / "workspace")
    frames = sum(len(clip) for clip in dataset.iter_keypoints())
    read = time.process_time()
    if format == "ctrgcn":  # The one whose clips are not copies of each other.
        split(dataset)
        result["split_cpu_seconds"] = round(time.process_time() - read, 1)
    return {**result, "frames": frames, "read_back_cpu_seconds": round(read - start, 1)}


def _parsing_speeds(paths: list[Path]) -> dict[str, float]:
    def parse(path: Path) -> np.ndarray:
        return parse_skeleton(path.read_bytes()).bodies

    for path in paths[:8]:
        np.testing.assert_array_equal(parse(path), _line_by_line(path))
    ours, plain = _files_per_cpu_second(parse, paths), _files_per_cpu_second(_line_by_line, paths)
    cleaned = _files_per_cpu_second(lambda path: clean_clip(parse(path), NTU25), paths)
    return {
        "line_by_line_files_per_cpu_second": round(plain),
        "files_per_cpu_second": round(ours),
        "with_cleaning_files_per_cpu_second": round(cleaned),
        "speed_up": round(ours / plain, 1),
    }


def _files_per_cpu_second(parse: Callable[[Path], np.ndarray], paths: list[Path]) -> float:
    """The median of three passes."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        for path in paths:
            parse(path)
        seconds.append(time.process_time() - start)
    return len(paths) / float(np.median(seconds))


def _line_by_line(path: Path) -> np.ndarray:
    """The usual way: split every line in Python, and convert the first three numbers."""
    lines = iter(path.read_text().splitlines())
    frames = []
    for _ in range(int(next(lines))):
        bodies = []
        for _ in range(int(next(lines))):
            next(lines)
            joints = np.zeros((int(next(lines)), 3), np.float32)
            for joint in range(len(joints)):
                joints[joint] = [float(field) for field in next(lines).split()[:3]]
            bodies.append(joints)
        frames.append(bodies)
    return np.array(frames)
